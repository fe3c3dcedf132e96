"""The active detector: from the images, through the workers, to the publishers."""

import faulthandler
import time
from concurrent.futures import Future
from functools import partial
from typing import Any, Callable, NamedTuple, Optional, Tuple

from std_msgs.msg import String
from vision_msgs.msg import Detection2DArray

from uav_detector.overlay import Overlay, OverlaySettings
from uav_detector.statistics import Statistics
from uav_transport import diagnostics
from uav_transport.cdr import Header
from uav_transport.detections_message import encode_detections
from uav_transport.diagnostics import Diagnostics, Status
from uav_transport.image_message import IMAGE_TYPES, decode_image
from uav_transport.replay_log import STAGES_TOPIC, encode_stages
from uav_transport.running import end_with
from uav_transport.subscription import ThreadedSubscription
from uav_vision.detector import Detector, Result
from uav_vision.errors import UavError
from uav_vision.frames import Frame
from uav_vision.model import Thresholds
from uav_vision.pipeline import LivePipeline

_SILENCE_SECONDS = 3.0
_MAX_AGE_SECONDS = 60.0  # beyond this, the stamp is from another clock
_DETECTIONS_DEPTH = 64
_STALL_SECONDS = 10.0
_HANG_SECONDS = 80.0  # more of a stall ends the process; an unplugged NCS2 is given 60
_STDERR = 2


class _Arrival(NamedTuple):
    read: Callable[[], Tuple[Header, Frame]]
    time: float


class _Answer(NamedTuple):
    header: Header
    frame: Frame
    result: Result


class _BadFrame(Exception):
    """The image was at fault, not the detector, so the next one may well work."""


def _restart_watchdog() -> None:
    """It needs no Python to end the process, so it works even if a call holds the interpreter."""
    faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True, file=_STDERR)


class Stream:
    def __init__(
        self,
        node: Any,
        detector: Detector,
        requests: int,
        thresholds: Callable[[], Thresholds],
        overlay: OverlaySettings,
        subscribe: bool,
    ) -> None:
        self._node, self._detector, self._thresholds = node, detector, thresholds
        self._statistics = Statistics()
        self._detections = node.create_publisher(Detection2DArray, "detections", _DETECTIONS_DEPTH)
        self._stages = node.create_publisher(String, STAGES_TOPIC, _DETECTIONS_DEPTH)
        self._overlay = Overlay(node, detector.model.labels, overlay)
        self._pipeline = LivePipeline(self._detect, self._deliver, requests)
        self._images: Optional[ThreadedSubscription] = None
        if subscribe:
            depth = requests + 1  # as many as the pipeline holds
            self._images = ThreadedSubscription(
                node, "image", IMAGE_TYPES, self._receive, depth, suffixes=["/compressed"]
            )
        self._diagnostics = Diagnostics(node, detector.runtime.description, self._status)
        _restart_watchdog()

    def close(self) -> None:
        faulthandler.cancel_dump_traceback_later()
        self._diagnostics.close()
        if self._images:
            self._images.close()
        self._pipeline.close()
        self._node.destroy_publisher(self._detections)
        self._node.destroy_publisher(self._stages)
        self._overlay.close()

    def offer(self, read: Callable[[], Tuple[Header, Frame]]) -> None:
        """A worker calls `read`, so a frame that is dropped is never decoded."""
        self._statistics.arrived(self._pipeline.offer(_Arrival(read, time.perf_counter())))

    def _receive(self, message: memoryview, type_name: str) -> None:
        self.offer(partial(decode_image, message, type_name, self._detector.decode))

    def _detect(self, arrival: _Arrival) -> _Answer:
        started = time.perf_counter()
        try:
            header, frame = arrival.read()
        except UavError as error:
            raise _BadFrame(str(error)) from error
        decoded = time.perf_counter()
        self._detector.expect_backlog(self._pipeline.backlog)
        result = self._detector.detect(frame, self._thresholds())
        result.seconds.update(queue=started - arrival.time, decode=decoded - started)
        return _Answer(header, frame, result)

    def _deliver(self, arrival: _Arrival, outcome: "Future[_Answer]") -> None:
        try:
            self._publish(arrival, outcome.result())
        except _BadFrame as error:
            self._statistics.failed(str(error))
        except Exception as error:
            end_with(self._node, error)

    def _publish(self, arrival: _Arrival, answer: _Answer) -> None:
        header, frame, (found, capped, seconds) = answer
        self._overlay.hold(header, frame)
        started = time.perf_counter()
        self._detections.publish(encode_detections(header, found, self._detector.model.labels))
        published = time.perf_counter()
        seconds["publish"] = published - started
        if self._stages.get_subscription_count():
            self._stages.publish(encode_stages(header.stamp, seconds))
        seconds["latency"] = published - arrival.time
        age = (self._node.get_clock().now().nanoseconds - header.stamp) / 1e9
        if 0 <= age < _MAX_AGE_SECONDS:
            seconds["frame_age"] = age
        self._statistics.processed(seconds, capped)

    def _status(self) -> Status:
        counts, error, values = self._statistics.take()
        values["lost"] = self._images.lost if self._images else 0
        if self._statistics.seconds_unanswered() > _STALL_SECONDS:
            return Status(diagnostics.ERROR, "frames arrive, but the runtime answers none", values)
        _restart_watchdog()
        if counts["failed"]:
            level = diagnostics.WARN if counts["processed"] else diagnostics.ERROR
            return Status(level, f"skipped {counts['failed']} frames: {error}", values)
        if time.monotonic() - self._statistics.last_arrival > _SILENCE_SECONDS:
            reason = self._images.why_silent() if self._images else "the camera gives none"
            return Status(diagnostics.WARN, f"no frames: {reason}", values)
        if counts["capped"]:
            message = (
                f"{counts['capped']} frames reached max_detections, and lost their weakest boxes"
            )
            return Status(diagnostics.WARN, message, values)
        return Status(diagnostics.OK, "running", values)
