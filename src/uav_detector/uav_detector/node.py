"""The detector's lifecycle and parameters."""

from concurrent.futures import Future
from pathlib import Path
from typing import Any, Optional, Sequence

from rcl_interfaces.msg import SetParametersResult
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from vision_msgs import msg as vision_msgs

from uav_detector.overlay import OverlaySettings
from uav_detector.stream import Stream
from uav_transport.cdr import Header
from uav_transport.layout import check_vision_msgs
from uav_transport.parameters import coerce, declare, declare_fields
from uav_transport.qos import LATCHED
from uav_transport.running import run_nodes
from uav_vision import tiling
from uav_vision.bundle import load_bundle
from uav_vision.detector import Detector
from uav_vision.errors import UavError
from uav_vision.frames import Frame
from uav_vision.model import Thresholds
from uav_vision.runtimes import open_runtime
from uav_vision.runtimes.base import RuntimeSettings

_DESCRIPTIONS = {
    "runtime": "The inference library",
    "target": "The runtime's name for the processor",
    "precision": "fp32, fp16 or int8",
    "requests": "Frames in flight",
    "dla": "The DLA core to use, or -1 for none",
    "confidence": "The lowest score that is published",
    "nms_overlap": "The overlap above which the weaker of two boxes is dropped",
    "max_detections": "The most boxes published for one frame",
    "classes": "The labels to publish; all of them if empty",
    "overlay_rate": "The most overlay pictures a second",
    "overlay_size": "The overlay's longer side, in pixels",
    **tiling.DESCRIPTIONS,
}


class DetectorNode(LifecycleNode):
    """Unless it is to `subscribe`, its frames come through `offer`, from within the process."""

    def __init__(self, subscribe: bool = True, **options: Any) -> None:
        super().__init__("detector", **options)
        self.outcome: Future[None] = Future()
        self._detector: Optional[Detector] = None
        self._stream: Optional[Stream] = None
        self._labels: Any = None
        self._failure = ""
        self._subscribe = subscribe

        check_vision_msgs()
        model = declare(self, "model", "", "The folder of a model bundle")
        if not model:
            raise UavError("set the parameter `model` to a bundle's folder; see `uav models`")
        self._bundle = load_bundle(Path(model))
        self._settings = declare_fields(self, RuntimeSettings(), _DESCRIPTIONS)
        thresholds = declare_fields(self, self._bundle.model.thresholds, _DESCRIPTIONS, live=True)
        self._thresholds: Thresholds = thresholds.checked(self._bundle.model.labels)
        self._tiling = declare_fields(self, tiling.UNTILED, _DESCRIPTIONS).checked()
        self._overlay = declare_fields(self, OverlaySettings(), _DESCRIPTIONS).checked()
        autostart = declare(self, "autostart", True, "Configure and activate at once")
        self.add_on_set_parameters_callback(self._change_thresholds)
        if autostart:
            for transition in (self.trigger_configure, self.trigger_activate):
                if transition() != TransitionCallbackReturn.SUCCESS:
                    raise UavError(self._failure or "the detector could not start")

    def offer(self, header: Header, frame: Frame) -> None:
        stream = self._stream  # another thread may deactivate the node
        if stream:
            stream.offer(lambda: (header, frame))

    def on_configure(self, _state: Any) -> Any:
        try:
            runtime = open_runtime(self._bundle, self._settings)
            detector = Detector(self._bundle.model, runtime, self._tiling, self._settings.requests)
            detector.warm_up()
        except Exception as error:  # rclpy would swallow it
            self._failure = str(error)
            self.get_logger().error(self._failure)
            return TransitionCallbackReturn.FAILURE
        self._detector = detector
        if hasattr(vision_msgs, "LabelInfo"):
            self._labels = self.create_publisher(vision_msgs.LabelInfo, "labels", LATCHED)
            self._publish_labels()
        else:
            self.get_logger().warning("running without `labels`, which needs vision_msgs 4.1")
        self.get_logger().info(f"{self._bundle.name}: {detector.runtime.description}")
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, _state: Any) -> Any:
        assert self._detector is not None
        self._stream = Stream(
            self,
            self._detector,
            self._settings.requests,
            lambda: self._thresholds,
            self._overlay,
            self._subscribe,
        )
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _state: Any) -> Any:
        if self._stream:
            self._stream.close()
        self._stream = None
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, _state: Any) -> Any:
        if self._labels:
            self.destroy_publisher(self._labels)
        self._detector = self._labels = None
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: Any) -> Any:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def destroy_node(self) -> None:
        self.on_shutdown(None)
        super().destroy_node()

    def _change_thresholds(self, parameters: Sequence[Any]) -> Any:
        try:
            changes = {
                p.name: coerce(p.name, p.value, getattr(self._thresholds, p.name))
                for p in parameters
                if p.name in Thresholds._fields
            }
            self._thresholds = self._thresholds._replace(**changes).checked(
                self._bundle.model.labels
            )
        except UavError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if self._labels and "confidence" in changes:
            self._publish_labels()
        return SetParametersResult(successful=True)

    def _publish_labels(self) -> None:
        classes = [
            vision_msgs.VisionClass(class_id=index, class_name=label)
            for index, label in enumerate(self._bundle.model.labels)
        ]
        message = vision_msgs.LabelInfo(class_map=classes, threshold=self._thresholds.confidence)
        message.header.stamp = self.get_clock().now().to_msg()
        self._labels.publish(message)


def main() -> int:
    return run_nodes([DetectorNode], sends_images=False)


if __name__ == "__main__":
    raise SystemExit(main())
