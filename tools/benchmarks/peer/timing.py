"""Times the detector node beside the usual Ultralytics node, in turn, over real DDS.

docs/performance.md has the command and the method.
"""

import argparse
import contextlib
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import psutil
import rclpy
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2DArray

from uav_perception.catalogue import choose
from uav_transport import cdr, dds
from uav_transport.image_message import encode_bgr, encode_compressed
from uav_vision.frames import frame_of
from uav_vision.memory import keep_freed_memory

IN_FLIGHT = 2
PATIENCE_SECONDS = 120
# Untrained, and without suppression, so that its time does not depend on its weights.
EXPORT_PEER = """
from ultralytics import YOLO
yolo = YOLO("yolo26n.yaml")
model = type(yolo.model)("yolo26n.yaml", nc=10, verbose=False)
model.args, model.task, yolo.model = yolo.model.args, yolo.task, model
yolo.export(format="openvino", imgsz=(384, 640), nms=False)
"""


class Camera:
    """Sends one frame over and over, with a limit on how many are unanswered."""

    def __init__(self, kind: Any, frame: bytes) -> None:
        self.node = rclpy.create_node("camera")
        self._publisher = self.node.create_publisher(kind, "image", IN_FLIGHT + 1)
        self.node.create_subscription(Detection2DArray, "detections", self._answered, 10, raw=True)
        self._frame = frame
        self._sent: list[float] = []
        self.delays: list[float] = []

    def wait_for_first_answer(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self._publisher.get_subscription_count() and time.monotonic() < deadline:
            time.sleep(0.005)
        time.sleep(0.05)  # for the match in the other direction
        self.send(1, 1)

    def send(self, frames: int, in_flight: int) -> None:
        self._sent, self.delays = [], []
        deadline = time.monotonic() + PATIENCE_SECONDS
        while len(self.delays) < frames:
            while len(self._sent) < min(frames, len(self.delays) + in_flight):
                self._sent.append(time.perf_counter())
                self._publisher.publish(self._frame)
            if time.monotonic() > deadline:
                raise SystemExit("the detector stopped answering")
            rclpy.spin_once(self.node, timeout_sec=1)

    def _answered(self, _: bytes) -> None:
        self.delays.append(time.perf_counter() - self._sent[len(self.delays)])


@contextlib.contextmanager
def running(command: list[str]) -> Iterator[Any]:
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)  # a killed node would leave its shared memory


def page_faults(process: Any) -> int:
    return int(Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[7])


def measure(command: list[str], camera: Camera, frames: int) -> list[str]:
    launched = time.perf_counter()
    with running(command) as process:
        camera.wait_for_first_answer()
        start_up = time.perf_counter() - launched
        camera.send(frames // 4, IN_FLIGHT)
        camera.send(frames, 1)
        latency = statistics.median(camera.delays)
        started, cpu, faults = (
            time.perf_counter(),
            sum(process.cpu_times()[:2]),
            page_faults(process),
        )
        camera.send(frames, IN_FLIGHT)
        return [
            f"{frames / (time.perf_counter() - started):.1f}",
            f"{1e3 * latency:.1f}",
            f"{1e3 * (sum(process.cpu_times()[:2]) - cpu) / frames:.1f}",
            f"{(page_faults(process) - faults) / frames:.0f}",
            f"{process.memory_info().rss / 1e6:.0f}",
            f"{start_up:.1f}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, help="an aerial photograph")
    parser.add_argument("--model", default="")
    parser.add_argument("--sizes", nargs="+", default=["640x480", "1920x1080", "3840x2160"])
    parser.add_argument("--frames", type=int, default=120)
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    keep_freed_memory()
    choice = choose("cpu", arguments.model)
    settings = {"model": choice.bundle.folder, **choice.device.settings._asdict()}
    ours = [sys.executable, "-m", "uav_detector.node", "--ros-args", "--log-level", "warn"]
    ours += [word for name, value in settings.items() for word in ("-p", f"{name}:={value}")]
    print("| Frames | Boxes | Node | FPS | Latency, ms | CPU, ms | Page faults | MB | Start, s |")
    print("|---|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=scratch)
        if not arguments.no_peer:
            subprocess.run(
                [sys.executable, "-c", EXPORT_PEER],
                cwd=scratch,
                check=True,
                stdout=subprocess.DEVNULL,
            )
        peer = [
            sys.executable,
            str(Path(__file__).with_name("peer_node.py")),
            f"{scratch}/yolo26n_openvino_model",
        ]
        for size in arguments.sizes:
            image = cv2.resize(cv2.imread(str(arguments.image)), [int(n) for n in size.split("x")])
            boxes = len(choice.open().detect(frame_of(image)).detections)
            jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
            header = cdr.Header(1, "camera")
            for kind, message_type, frame in (
                ("raw", Image, encode_bgr(header, image)),
                ("jpeg", CompressedImage, encode_compressed(header, "jpeg", jpeg)),
            ):
                commands = {choice.bundle.name: ours, "peer": [*peer, kind, str(max(boxes, 1))]}
                for name, command in list(commands.items())[: 1 if arguments.no_peer else 2]:
                    # A domain for each run, so that none hears the last.
                    os.environ.update(dds.isolated_variables(os.environ))
                    rclpy.init()
                    figures = measure(command, Camera(message_type, frame), arguments.frames)
                    rclpy.shutdown()
                    print(
                        "|",
                        " | ".join([f"{size} {kind}", str(boxes), name, *figures]),
                        "|",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
