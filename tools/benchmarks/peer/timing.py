"""Times one detector node over real DDS."""

import collections
import contextlib
import itertools
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import psutil
import rclpy
from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import String
from vision_msgs.msg import Detection2DArray

from uav_transport import dds
from uav_transport.cdr import read_header
from uav_transport.detections_message import decode_detections
from uav_transport.replay_log import STAGES_TOPIC, decode_stages

IN_FLIGHT = 3
_SECONDS = 1.5  # of each measurement
_PATIENCE_SECONDS = 15
_RESEND_SECONDS = 0.05


class Figures(NamedTuple):
    boxes: int
    fps: float
    latency_ms: float
    cpu_ms: float
    megabytes: float
    start_seconds: float


class Camera:
    """Sends frames that differ only in their stamps, with a limit on how many are unanswered."""

    def __init__(self, kind: Any, frames: list[bytes]) -> None:
        self.node = rclpy.create_node("camera")
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._publisher = self.node.create_publisher(kind, "image", IN_FLIGHT + 1)
        self.node.create_subscription(Detection2DArray, "detections", self._answered, 10, raw=True)
        self._frames = itertools.cycle([(read_header(frame).stamp, frame) for frame in frames])
        self._unanswered: collections.deque[tuple[int, float]] = collections.deque()
        self._delays: list[float] = []
        self._answers: list[float] = []
        self.last_answer = b""

    def first_answer(self) -> float:
        """When it came. A frame may be lost until DDS has matched both ways."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._answers:
            if time.monotonic() > deadline:
                raise SystemExit("the detector never answered")
            if self._publisher.get_subscription_count():
                self._publisher.publish(next(self._frames)[1])
                self._spin(_RESEND_SECONDS)
            else:
                time.sleep(0.005)
        first = self._answers[0]
        while self._answers:
            self._answers.clear()
            self._spin(0.3)
        return first

    def send(self, seconds: float, in_flight: int) -> list[float]:
        """The delay from publishing to the answer, of each frame that was not dropped."""
        self._delays = []
        end = time.perf_counter() + seconds
        while (now := time.perf_counter()) < end or self._unanswered:
            if now > end + _PATIENCE_SECONDS:
                raise SystemExit("the detector stopped answering")
            if now < end and len(self._unanswered) < in_flight:
                stamp, frame = next(self._frames)
                self._unanswered.append((stamp, now))
                self._publisher.publish(frame)
            else:
                self._executor.spin_once(1)
        return self._delays

    def _spin(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._executor.spin_once(left)

    def _answered(self, message: bytes) -> None:
        self._answers.append(time.perf_counter())
        self.last_answer = message
        while self._unanswered:
            stamp, sent = self._unanswered.popleft()
            if stamp == read_header(message).stamp:
                self._delays.append(self._answers[-1] - sent)
                break


def measure(command: list[str], kind: Any, frames: list[bytes]) -> Figures:
    with _session(command, kind, frames) as (process, camera, start_seconds):
        latency = statistics.median(camera.send(_SECONDS, 1))
        started, cpu = time.perf_counter(), _cpu_seconds(process)
        answers = len(camera.send(_SECONDS, IN_FLIGHT))
        return Figures(
            len(decode_detections(camera.last_answer).detections),
            answers / (time.perf_counter() - started),
            1e3 * latency,
            1e3 * (_cpu_seconds(process) - cpu) / answers,
            process.memory_info().rss / 1e6,
            start_seconds,
        )


def cpu_ms_outside_network(command: list[str], kind: Any, frames: list[bytes]) -> float:
    """The node has one core and one frame at a time, so its network's time is all CPU time."""
    cores = os.sched_getaffinity(0)
    own = max(cores)
    network_ms: list[float] = []

    def note(message: bytes) -> None:
        network_ms.append(1e3 * decode_stages(message)[1]["network"])

    os.sched_setaffinity(0, cores - {own} or cores)
    with _session(["taskset", "-c", str(own), *command], kind, frames) as (process, camera, _):
        cpu = _cpu_seconds(process)
        answers = len(camera.send(2 * _SECONDS, 1))
        spent = 1e3 * (_cpu_seconds(process) - cpu) / answers
        # Ours tells its times only when asked, which costs it time. The peer prints its own.
        camera.node.create_subscription(String, STAGES_TOPIC, note, 10, raw=True)
        camera.send(_SECONDS, 1)
        process.send_signal(signal.SIGINT)
        printed = process.communicate()[0].split()
    os.sched_setaffinity(0, cores)
    return spent - (statistics.mean(network_ms) if network_ms else float(printed[-1]))


@contextlib.contextmanager
def _session(
    command: list[str], kind: Any, frames: list[bytes]
) -> Iterator[tuple[Any, Camera, float]]:
    """A warm node, in a domain of its own, and the seconds from its launch to its first answer."""
    os.environ.update(dds.isolated_variables(os.environ))
    rclpy.init()
    camera = Camera(kind, frames)
    launched = time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            start_seconds = camera.first_answer() - launched
            camera.send(_SECONDS / 3, IN_FLIGHT)
            yield process, camera, start_seconds
        finally:
            if process.poll() is None:
                process.send_signal(signal.SIGINT)  # a killed node would leave its shared memory
                process.communicate()
            camera.node.destroy_node()
            rclpy.shutdown()


def _cpu_seconds(process: Any) -> float:
    return float(sum(process.cpu_times()[:2]))
