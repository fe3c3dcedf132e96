"""`uav run` and the real `ros2 launch`, watched from outside over DDS."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import CompressedImage
from vision_msgs.msg import Detection2DArray, Detection3DArray

from uav_data.bags import create_flight_bag
from uav_data.flight import Flight

FLIGHT_PARAMETERS = Path(__file__).parent.parent / "examples" / "flight.yaml"
PATIENCE = 120
needs_launch = pytest.mark.skipif(not shutil.which("ros2"), reason="needs the ros2 command")


def uav_run(**arguments):
    words = [sys.executable, "-m", "uav_perception.cli", "run"]
    for name, value in arguments.items():
        option = name.replace("_", "-")
        switches = {True: f"--{option}", False: f"--no-{option}"}
        words.append(switches.get(value, f"--{option}={value}"))
    return words


def ros2_launch(**arguments):
    words = ["ros2", "launch", "uav_perception", "detect.launch.py"]
    return words + [f"{name}:={value}" for name, value in arguments.items()]


def ros2_launch_apart(**arguments):
    return ros2_launch(shared=False, **arguments)


BOTH = [uav_run, pytest.param(ros2_launch, marks=needs_launch)]
APART = pytest.param(ros2_launch_apart, marks=[needs_launch, pytest.mark.slow])


class Watcher:
    def __init__(self, context, folder, stack):
        self.folder, self._stack = folder, stack
        self.node = rclpy.create_node("watcher", context=context)
        self.executor = SingleThreadedExecutor(context=context)
        self.executor.add_node(self.node)
        self.reports = self.listen(DiagnosticArray, "/diagnostics")

    def start(self, command):
        with (self.folder / "output").open("a") as output:
            options = {"stdout": output, "stderr": output, "start_new_session": True}
            environment = os.environ | {"ROS_LOG_DIR": str(self.folder / "log")}
            process = subprocess.Popen(command, env=environment, **options)
        self._stack.callback(self.stop, process)
        return process

    def stop(self, process):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does
        return process.wait(PATIENCE)

    def output(self):
        return (self.folder / "output").read_text()

    def listen(self, kind, topic):
        messages = []
        self.node.create_subscription(kind, topic, messages.append, 100)
        return messages

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.output()
            self.executor.spin_once(0.05)

    def count(self, node, key):
        statuses = [s for report in self.reports for s in report.status if s.name == node]
        return max((int(v.value) for s in statuses for v in s.values if v.key == key), default=0)


@pytest.fixture
def watcher(tmp_path):
    context = rclpy.Context()
    context.init()
    with contextlib.ExitStack() as stack:
        stack.callback(context.shutdown)
        yield Watcher(context, tmp_path, stack)


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    for index, frame in enumerate(Flight(frames=6)):
        cv2.imwrite(str(folder / f"{index}.jpg"), frame.image)
    (folder / "loop.yaml").write_text("/**: {ros__parameters: {loop: true, rate: 5}}")
    return {"source": folder, "params_file": folder / "loop.yaml"}


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    rendered, bag = Flight(frames=20, rate=3), tmp_path_factory.mktemp("flight") / "bag"
    create_flight_bag(rendered, bag)
    return rendered, bag


@pytest.mark.parametrize("command", BOTH)
def test_two_cameras_side_by_side_with_no_frame_on_dds(watcher, footage, command):
    left = watcher.start(command(namespace="left", track=True, **footage))
    watcher.start(command(namespace="right", **footage))
    tracks = watcher.listen(Detection2DArray, "/left/tracks")
    detections = watcher.listen(Detection2DArray, "/right/detections")
    overlays = [
        watcher.listen(CompressedImage, f"/{n}/overlay/compressed") for n in ("left", "right")
    ]
    watcher.until(lambda: any(m.detections for m in tracks) and detections and all(overlays))
    watcher.until(lambda: watcher.count("/left/tracker", "compensated"))
    assert all(track.id for message in tracks for track in message.detections)
    assert detections[-1].detections
    for side in ("left", "right"):
        watcher.until(lambda side=side: watcher.count(f"/{side}/camera", "frames"))
        assert watcher.count(f"/{side}/camera", "published") == 0
    picture = overlays[0][-1]
    assert cv2.imdecode(np.array(picture.data), cv2.IMREAD_COLOR).shape == (360, 640, 3)
    assert len(picture.data) < 40_000
    assert watcher.stop(left) == 0
    assert "Traceback" not in watcher.output()


@pytest.mark.parametrize("command", [*BOTH, APART])
def test_the_whole_chain_puts_the_flights_objects_on_the_ground(watcher, flight, command):
    rendered, bag = flight
    targets = watcher.listen(Detection3DArray, "/targets")
    process = watcher.start(
        command(source=bag, locate=True, isolate=False, params_file=FLIGHT_PARAMETERS)
    )
    watcher.until(lambda: process.poll() is not None)
    assert process.returncode == 0, watcher.output()
    errors = []
    for message in targets[-3:]:
        seconds = message.header.stamp.sec - 1 + message.header.stamp.nanosec / 1e9
        truth = rendered[round(seconds * rendered.rate)].ground_positions
        places = (target.bbox.center.position for target in message.detections)
        errors += [np.linalg.norm(truth - (at.x, at.y), axis=1).min() for at in places]
    assert errors, watcher.output()
    assert np.median(errors) < 1


@pytest.mark.parametrize("command", BOTH)
def test_a_bag_is_not_heard_in_the_users_domain(watcher, tmp_path, command):
    create_flight_bag(Flight(frames=3), tmp_path / "bag")
    detections = watcher.listen(Detection2DArray, "/detections")
    process = watcher.start(command(source=tmp_path / "bag"))
    watcher.until(lambda: process.poll() is not None)
    assert process.returncode == 0
    assert re.search(r"ROS_DOMAIN_ID=\d+.*played 3 frames", watcher.output(), re.DOTALL)
    assert not detections


@pytest.mark.parametrize("command", BOTH)
def test_a_damaged_parameter_file_fails_with_a_message(watcher, footage, tmp_path, command):
    (tmp_path / "bad.yaml").write_text("loop: true")
    process = watcher.start(command(source=footage["source"], params_file=tmp_path / "bad.yaml"))
    assert process.wait(PATIENCE) == 1
    assert "error: a parameter file" in watcher.output()
    assert "Traceback" not in watcher.output()


@pytest.mark.parametrize("command", [BOTH[1], APART])
def test_launch_logs_no_password(watcher, command):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        source = f"rtsp://pilot:hunter2@127.0.0.1:{closed.getsockname()[1]}/live"
        process = watcher.start([*command(source=source, log_level="debug"), "--debug"])
        watcher.until(lambda: "cannot open rtsp://pilot:***@" in str(watcher.reports))
        watcher.stop(process)
    logs = [path for path in watcher.folder.rglob("*") if path.is_file()]
    assert len(logs) > 1
    assert [path for path in logs if b"hunter2" in path.read_bytes()] == []


@needs_launch
@pytest.mark.parametrize(
    ("file", "mistake", "meant"),
    [
        ("detect", "devcie:=cpu", "device"),
        ("detect", "track:=ture", "true"),
        ("detect", "device:=cpy", "cpu"),
        ("detect", "log_level:=warning", "warn"),
        ("evaluate", "protocl:=voc", "protocol"),
        ("evaluate", "shared_classes:=flase", "false"),
    ],
)
def test_launch_refuses_a_mistyped_argument(file, mistake, meant):
    command = ["ros2", "launch", "uav_perception", f"{file}.launch.py", mistake]
    command += ["bag:=unread"] if file == "evaluate" else []
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode != 0
    assert f"Did you mean {meant}?" in result.stdout + result.stderr


@pytest.mark.parametrize("mistake", ["--devcie=cpu", "devcie:=cpu"])
def test_uav_run_refuses_a_mistyped_argument(mistake):
    result = subprocess.run([*uav_run(), mistake], capture_output=True, text=True, timeout=PATIENCE)
    assert (result.returncode, "Did you mean --device?" in result.stderr) == (2, True)


@needs_launch
def test_a_users_launch_file_keeps_its_own_arguments(footage, tmp_path):
    ours = "$(find-pkg-share uav_perception)/launch/detect.launch.py"
    (tmp_path / "detect.launch.xml").write_text(f'<launch><include file="{ours}"/></launch>')
    source = footage["source"] / "0.jpg"
    command = ["ros2", "launch", tmp_path / "detect.launch.xml", "devices:=2", f"source:={source}"]
    subprocess.run(command, check=True, timeout=PATIENCE)
