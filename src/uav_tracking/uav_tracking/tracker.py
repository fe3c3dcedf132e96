"""The tracker node: detections in, tracks out."""

import functools
from concurrent.futures import Future
from typing import Any, Callable, Optional, Tuple

from rclpy.node import Node
from vision_msgs.msg import Detection2DArray

from uav_tracking.stage import DEPTH, Stage
from uav_transport.cdr import Header
from uav_transport.detections_message import DetectionsMessage, encode_detections
from uav_transport.image_message import IMAGE_TYPES, decode_image
from uav_transport.parameters import declare
from uav_transport.running import end_with, run_nodes
from uav_transport.subscription import ThreadedSubscription
from uav_vision import frames
from uav_vision.errors import UavError
from uav_vision.pipeline import LivePipeline
from uav_vision.tracking import Tracker
from uav_vision.tracking.camera_motion import thumbnail_size

_IMAGE_WAIT_SECONDS = 0.2
_decompress = functools.partial(frames.decode, needed=thumbnail_size)


class TrackerNode(Node):
    """Unless it is to `subscribe`, its frames come through `offer`, from within the process."""

    def __init__(self, subscribe: bool = True, **options: Any) -> None:
        super().__init__("tracker", **options)
        self.outcome: Future[None] = Future()
        self._tracker = Tracker(
            declare(self, "confidence", 0.3, "The score that starts a track"),
            declare(self, "max_age", 2.0, "Seconds without a box before a track is forgotten"),
        )
        self._labels: Tuple[str, ...] = ()
        self._image_stamp: Optional[int] = None  # None while no images come
        self._tracks = self.create_publisher(Detection2DArray, "tracks", DEPTH)
        self._stage = Stage(self, "detections", self._track, _IMAGE_WAIT_SECONDS)
        # On its own thread, or the optical flow would hold up every node in the process.
        self._flow = LivePipeline(self._measure, self._measured, 1)
        self._progress = self.create_guard_condition(self._stage.retry)
        self._images: Optional[ThreadedSubscription] = None
        self._sees = declare(self, "camera_motion", True, "Measure the camera's motion from images")
        if self._sees and subscribe:
            self._images = ThreadedSubscription(
                self, "image", IMAGE_TYPES, self._see, 1, suffixes=["/compressed"]
            )

    def destroy_node(self) -> None:
        if self._images:
            self._images.close()
        self._flow.close()
        super().destroy_node()

    def offer(self, header: Header, frame: frames.Frame) -> None:
        if self._sees:
            self._flow.offer(lambda: (header, frame))

    def _see(self, message: memoryview, type_name: str) -> None:
        self._flow.offer(lambda: decode_image(message, type_name, _decompress))

    def _measure(self, read: Callable[[], Tuple[Header, frames.Frame]]) -> int:
        header, frame = read()
        self._tracker.camera_motion.add(header.stamp, frame)
        return header.stamp

    def _measured(self, _read: Any, stamp: "Future[int]") -> None:
        try:
            self._image_stamp = stamp.result()
            self._progress.trigger()
        except UavError as error:
            self._stage.warn(f"skipped an image: {error}")
        except Exception as error:
            end_with(self, error)

    def _track(self, message: DetectionsMessage, overdue: bool) -> bool:
        stamp = message.header.stamp
        if self._image_stamp is not None and self._image_stamp < stamp:
            if not overdue:
                return False
            self._image_stamp = None
        elif self._images and self._image_stamp is None:
            self._stage.warn(f"no images for the camera's motion: {self._images.why_silent()}")
        self._labels += tuple(label for label in message.labels if label not in self._labels)
        tracks = self._tracker.update(stamp, message.relabelled(self._labels))
        self._stage.counts["compensated"] += self._tracker.compensated
        self._tracks.publish(encode_detections(message.header, tracks, self._labels))
        return True


def main() -> int:
    return run_nodes([TrackerNode], sends_images=False)


if __name__ == "__main__":
    raise SystemExit(main())
