"""Feeds the detector node twice what it can take, over DDS, and checks that it stays sound.

usage: tools/env python tools/soak.py [--minutes 30]. docs/reliability.md says what it checks.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from uav_data.flight import Flight
from uav_perception.catalogue import choose
from uav_transport import cdr, dds
from uav_transport.image_message import encode_bgr
from uav_vision.memory import keep_freed_memory

PATIENCE_SECONDS = 120
MEASURING_SECONDS = 4
PERIODS = 10  # the first is the warm-up
MOST_GROWTH = 0.05
MOST_AGE_FRAMES = 20  # in the time that the node takes for a frame
FATES = ("processed", "dropped", "lost", "failed")


class Camera:
    """Sends one picture with fresh stamps, and listens to what the detector makes of it."""

    def __init__(self, detector: Any, image: np.ndarray) -> None:
        self._detector, self._image = detector, image
        node = rclpy.create_node("soak")
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self._publisher = node.create_publisher(Image, "image", 4)
        node.create_subscription(Detection2DArray, "detections", self._answered, 64, raw=True)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._reported, 10)
        self._epoch = time.time_ns() - time.monotonic_ns()
        self._answered_stamp = self._sent_stamp = 0
        self._reports: list[dict[str, str]] = []
        self.sent = 0
        self.ages: list[float] = []

    def send(self) -> None:
        self._sent_stamp = self._now()
        self._publisher.publish(encode_bgr(cdr.Header(self._sent_stamp, "camera"), self._image))
        self.sent += 1

    def connect(self) -> None:
        self._until(lambda: bool(self._reports and self._publisher.get_subscription_count()))
        while not self.ages:
            self.send()
            self._listen(time.monotonic() + 1)

    def capacity(self, in_flight: int) -> float:
        """Frames a second, when the detector is never idle and never has to drop one."""
        self.settled_counts()
        started, self.sent, self.ages = time.monotonic(), 0, []
        while time.monotonic() < started + MEASURING_SECONDS:
            self.send()
            self._until(lambda: self.sent - len(self.ages) < in_flight)
        return len(self.ages) / (time.monotonic() - started)

    def flood(self, rate: float, seconds: float) -> None:
        started = time.monotonic()
        for index in range(1, round(rate * seconds) + 1):
            self.send()
            self._listen(started + index / rate)

    def settled_counts(self) -> np.ndarray:
        """The detector's own counts, once it has answered the last frame."""
        self._until(lambda: self._answered_stamp == self._sent_stamp)
        self._reports.clear()
        self._until(lambda: len(self._reports) > 1)  # the first may have been under way
        return np.array([int(self._reports[-1][fate]) for fate in FATES])

    def _listen(self, deadline: float) -> None:
        heard = -1
        while heard < len(self.ages):  # an answer left waiting here would count as the node's delay
            heard = len(self.ages)
            self._executor.spin_once(0)
        self._until(lambda: time.monotonic() >= deadline, deadline)

    def _until(self, condition: Callable[[], bool], wake: float = np.inf) -> None:
        limit = time.monotonic() + PATIENCE_SECONDS
        while self._detector.poll() is None and time.monotonic() < limit:
            if condition():
                return
            self._executor.spin_once(min(1.0, max(0.0, wake - time.monotonic())))
        raise SystemExit("FAILED: the detector ended, or stopped answering")

    def _now(self) -> int:
        return self._epoch + time.monotonic_ns()

    def _answered(self, message: bytes) -> None:
        self._answered_stamp = cdr.read_header(message).stamp
        self.ages.append((self._now() - self._answered_stamp) / 1e9)

    def _reported(self, message: Any) -> None:
        self._reports.append({entry.key: entry.value for entry in message.status[0].values})


def resident_megabytes(process: int) -> float:
    pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def soak(detector: Any, camera: Camera, in_flight: int, seconds: float) -> dict[str, bool]:
    """Each finding, and whether it passes."""
    camera.connect()
    capacity = camera.capacity(in_flight)
    print(f"The detector takes {capacity:.1f} frames a second; sending {2 * capacity:.1f}.\n")
    print("| Minutes | Sent | Answered | MB | Median age, ms | 99%, ms | Most, ms |")
    print("|---|---|---|---|---|---|---|")
    before, started = camera.settled_counts(), time.monotonic()
    camera.sent, answered, megabytes, ages = 0, 0, [], []
    for _ in range(PERIODS):
        camera.ages = []
        camera.flood(2 * capacity, seconds / PERIODS)
        answered += len(camera.ages)
        megabytes.append(resident_megabytes(detector.pid))
        ages.append(1e3 * np.percentile(camera.ages or [np.inf], [50, 99, 100], method="higher"))
        figures = [f"{x:.0f}" for x in (camera.sent, answered, megabytes[-1], *ages[-1])]
        print(f"| {(time.monotonic() - started) / 60:.1f} | {' | '.join(figures)} |", flush=True)
    rate = camera.sent / (time.monotonic() - started)
    counts = dict(zip(FATES, (camera.settled_counts() - before).tolist(), strict=True))
    growth = max(megabytes) / megabytes[0] - 1
    age, most_age = max(row[1] for row in ages), 1e3 * MOST_AGE_FRAMES / capacity
    fates = " + ".join(f"{count} {fate}" for fate, count in counts.items())
    return {
        f"load: {rate / capacity:.2f} times what it can take": rate > 1.9 * capacity,
        f"memory: at most {growth:.1%} above {megabytes[0]:.0f} MB": growth <= MOST_GROWTH,
        f"frame age: 99% within {age:.0f} ms; the bound is {most_age:.0f}": age <= most_age,
        f"frames: {camera.sent} sent; {fates}": (
            camera.sent == sum(counts.values()) and not counts["failed"]
        ),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--size", default="1920x1080", help="of the raw frames")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--model", default="")
    arguments = parser.parse_args()
    keep_freed_memory()
    choice = choose(arguments.device, arguments.model)
    image = cv2.resize(Flight(frames=1)[0].image, [int(n) for n in arguments.size.split("x")])
    settings = {"model": choice.bundle.folder, **choice.device.settings._asdict()}
    # On a few cores the node's threads would starve the sender, and so lighten their own load.
    command = ["nice", sys.executable, "-m", "uav_detector.node", "--ros-args"]
    command += [word for name, value in settings.items() for word in ("-p", f"{name}:={value}")]
    os.environ.update(dds.isolated_variables(os.environ))
    rclpy.init()
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as detector:
        try:
            camera = Camera(detector, image)
            findings = soak(detector, camera, settings["requests"], 60 * arguments.minutes)
        finally:
            if detector.poll() is None:
                detector.terminate()
    rclpy.shutdown()
    print()
    for finding, passed in findings.items():
        print("passed" if passed else "FAILED", finding)
    return 0 if all(findings.values()) else 1


if __name__ == "__main__":
    raise SystemExit(main())
