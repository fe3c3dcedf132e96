"""What the tracker and the locator share: boxes come in, and may have to wait for other data."""

import collections
import time
from typing import Any, Callable, Counter, Deque, List, Tuple

import numpy as np

from uav_transport import diagnostics
from uav_transport.detections_message import DETECTIONS, DetectionsMessage, decode_detections
from uav_transport.diagnostics import Diagnostics, Status
from uav_transport.layout import check_vision_msgs
from uav_transport.subscription import MatchingSubscription, steady_timer
from uav_vision.errors import UavError
from uav_vision.model import MAX_DETECTIONS_LIMIT

DEPTH = 64
_RETRY_SECONDS = 0.05
_SILENCE_SECONDS = 3.0


class Stage:
    """Hands messages to `handle` in order, and reports on /diagnostics.

    `handle` returns False to be asked again later, which it may not do once told it is overdue.
    If it raises UavError, the frame is skipped.
    """

    def __init__(
        self,
        node: Any,
        topic: str,
        handle: Callable[[DetectionsMessage, bool], bool],
        max_wait: float,
    ) -> None:
        check_vision_msgs()
        self.counts: Counter[str] = collections.Counter(processed=0, skipped=0)
        self._topic, self._handle, self._max_wait = topic, handle, max_wait
        self._waiting: Deque[Tuple[float, DetectionsMessage]] = collections.deque()
        self._warning = ""
        self._latencies: List[float] = []
        self._last_arrival = self._last_report = time.monotonic()
        self._input = MatchingSubscription(node, topic, [DETECTIONS], self._receive, DEPTH)
        steady_timer(node, _RETRY_SECONDS, self.retry)
        Diagnostics(node, "", self._status)

    def warn(self, message: str) -> None:
        self._warning = message

    def retry(self) -> None:
        """Call when data has come that a message may be waiting for."""
        while self._waiting:
            arrival, message = self._waiting[0]
            try:
                if not self._handle(message, time.monotonic() - arrival >= self._max_wait):
                    return
                self.counts["processed"] += 1
                self._latencies.append(time.monotonic() - arrival)
            except UavError as error:
                self._skip(error)
            self._waiting.popleft()

    def _receive(self, message: bytes, _type_name: str) -> None:
        self._last_arrival = time.monotonic()
        try:
            decoded = decode_detections(message, MAX_DETECTIONS_LIMIT)
            self._waiting.append((self._last_arrival, decoded))
        except UavError as error:
            self._skip(error)
        self.retry()

    def _skip(self, error: UavError) -> None:
        self.counts["skipped"] += 1
        self.warn(f"skipped a frame: {error}")

    def _status(self) -> Status:
        now = time.monotonic()
        warning, latencies, seconds = self._warning, self._latencies, now - self._last_report
        self._warning, self._latencies, self._last_report = "", [], now
        values = {"rate_hz": round(len(latencies) / seconds, 1), **self.counts}
        if latencies:
            values["latency_ms"] = round(1e3 * float(np.median(latencies)), 2)
        if now - self._last_arrival > _SILENCE_SECONDS:
            warning = f"no {self._topic}: {self._input.why_silent()}"
        if warning:
            return Status(diagnostics.WARN, warning, values)
        return Status(diagnostics.OK, "running", values)
