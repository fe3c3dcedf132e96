import contextlib
import itertools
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
from rcl_interfaces.msg import Log, ParameterEvent
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from sensor_msgs.msg import CameraInfo, Image

from uav_camera.node import CameraNode
from uav_vision.errors import UavError

CALIBRATION = str(Path(__file__).with_name("calibration.yaml"))
PASSWORD = "hunter2@Secret"
HAS_GSTREAMER = bool(re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()))


class Bench:
    def __init__(self, context):
        self.options = {"context": context, "namespace": f"camera_test_{os.getpid()}"}
        self.executor = SingleThreadedExecutor(context=context)
        self.listener = rclpy.create_node("listener", **self.options)
        self.executor.add_node(self.listener)
        self.statuses = []
        self.listener.create_subscription(DiagnosticArray, "/diagnostics", self._note, 10)

    def _note(self, array):
        self.statuses += [s for s in array.status if self.options["namespace"] in s.name]

    def camera(self, sinks=(), **parameters):
        overrides = [Parameter(name, value=value) for name, value in parameters.items()]
        node = CameraNode(sinks, parameter_overrides=overrides, **self.options)
        self.executor.add_node(node)
        return node

    def listen(self, kind, topic):
        messages = []
        self.listener.create_subscription(kind, topic, messages.append, 100)
        return messages

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, self.statuses[-1:]
            self.executor.spin_once(0.05)

    def until_status(self, words):
        first = len(self.statuses)
        self.until(lambda: any(words in status.message for status in self.statuses[first:]))
        return {pair.key: pair.value for pair in self.statuses[-1].values}


@pytest.fixture
def bench():
    context = rclpy.Context()
    context.init()
    bench = Bench(context)
    yield bench
    for node in bench.executor.get_nodes():
        node.destroy_node()
    context.shutdown()


def write_stills(folder, size=(320, 240)):
    for number in (1, 2, 10):
        cv2.imwrite(str(folder / f"f{number}.PNG"), np.full((*size[::-1], 3), number, np.uint8))
    return str(folder)


def test_a_folder_plays_in_order_to_a_sink_and_not_to_dds(bench, tmp_path):
    (tmp_path / "f3.jpg").write_text("damaged")
    (tmp_path / "notes.txt").touch()
    got = []
    node = bench.camera([lambda *item: got.append(item)], source=write_stills(tmp_path), loop=True)
    bench.until(lambda: len(got) >= 4)
    assert [frame.pixels[0, 0, 0] for _, frame in got[:4]] == [1, 2, 10, 1]
    assert all(a.stamp < b.stamp for (a, _), (b, _) in itertools.pairwise(got))
    assert bench.until_status("running")["published"] == "0"
    images = bench.listen(Image, "image")
    bench.until(lambda: images)
    assert not node.outcome.done()


def test_a_video_waits_for_a_subscriber_and_ends(bench, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 48))
    for _ in range(20):
        video.write(np.full((48, 64, 3), (200, 100, 0), np.uint8))
    video.release()
    node = bench.camera(source=str(tmp_path / "a.avi"), timeout=0.1)
    assert bench.until_status("waiting for a subscriber")["frames"] == "0"
    images = bench.listen(Image, "image")
    bench.until(lambda: node.outcome.done() and images)
    assert node.outcome.result() is None
    assert (images[0].width, images[0].height, images[0].encoding) == (64, 48, "bgr8")
    assert list(images[0].data[:3]) == pytest.approx([200, 100, 0], abs=4)


def test_images_are_published_without_filling_a_message_object(bench, tmp_path, monkeypatch):
    # rclpy checks each byte that is assigned to this, so make it read-only.
    monkeypatch.setattr(Image, "data", property(Image.data.fget))
    images = []
    bench.listener.create_subscription(Image, "image", images.append, 1, raw=True)
    bench.camera(source=write_stills(tmp_path, (1920, 1080)), loop=True)
    bench.until(lambda: images)
    assert len(images[0]) > 1920 * 1080 * 3


def test_camera_info_is_rescaled_and_shares_the_images_header(bench, tmp_path):
    images, infos = bench.listen(Image, "image"), bench.listen(CameraInfo, "camera_info")
    bench.camera(source=write_stills(tmp_path), loop=True, calibration=CALIBRATION, frame_id="eye")
    bench.until(lambda: any(a.header == b.header for a in images for b in infos))
    assert (infos[0].width, infos[0].header.frame_id, infos[0].d[0]) == (320, "eye", -0.25)
    assert infos[0].k[:3].tolist() == [250.25, 0, 159.5]


def test_a_calibration_of_another_shape_is_not_published(bench, tmp_path):
    infos = bench.listen(CameraInfo, "camera_info")
    source = write_stills(tmp_path, (320, 180))
    bench.camera([lambda *_: None], source=source, loop=True, calibration=CALIBRATION)
    bench.until_status("another shape")
    bench.until(lambda: infos)
    assert not infos[0].k.any()


@pytest.mark.parametrize("name", ["", "a.mp4"])
def test_a_recording_without_frames_fails(bench, tmp_path, name):
    (tmp_path / "a.mp4").write_text("damaged")
    node = bench.camera([print], source=str(tmp_path / name))
    with pytest.raises(UavError, match="no video or image"):
        node.outcome.result(60)


def test_an_absent_camera_is_waited_for(bench):
    node = bench.camera(source="/dev/video987")
    bench.until_status("cannot open /dev/video987")
    assert not node.outcome.done()


@pytest.mark.skipif(HAS_GSTREAMER, reason="this OpenCV has GStreamer")
def test_a_pipeline_names_the_missing_library(bench):
    with pytest.raises(UavError, match="python3-opencv"):
        bench.camera(source="videotestsrc ! queue").outcome.result(60)


@pytest.mark.skipif(not HAS_GSTREAMER, reason="this OpenCV lacks GStreamer")
def test_a_pipeline_that_ends_is_started_again(bench):
    got = []
    source = "videotestsrc is-live=true num-buffers=5 ! video/x-raw,width=64,height=48"
    bench.camera([lambda _, frame: got.append(frame.pixels.shape)], source=source)
    bench.until(lambda: len(got) > 5)
    assert set(got) == {(48, 64, 3)}


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def rtsp_server(bench, folder, port):
    """Serves H.264 on loopback, to those who know the password."""
    (folder / "mediamtx.yml").write_text(
        f"rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\n"
        "rtmp: false\nhls: false\nwebrtc: false\nsrt: false\npaths: {live: }\n"
        "authInternalUsers:\n- {user: any, permissions: [{action: publish}]}\n"
        f"- {{user: pilot, pass: '{PASSWORD}', permissions: [{{action: read}}]}}\n"
    )
    encoder = (
        "ffmpeg -nostdin -v error -re -f lavfi -i testsrc=s=160x120:r=10 -pix_fmt yuv420p -g 5 "
        f"-c:v libx264 -tune zerolatency -f rtsp -rtsp_transport tcp rtsp://127.0.0.1:{port}/live"
    )

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with running(["mediamtx", "mediamtx.yml"], cwd=folder) as server:
        bench.until(listening)
        with running(encoder.split()):
            yield server


@contextlib.contextmanager
def talkative_camera(bench, folder, source):
    """In a process of its own, with every library saying all that it can."""
    (folder / "p.yaml").write_text(f"/**: {{ros__parameters: {{source: '{source}'}}}}")
    command = [sys.executable, "-m", "uav_camera.node", "--ros-args", "--params-file", "p.yaml"]
    command += ["-r", f"__ns:=/{bench.options['namespace']}"]
    loud = {"OPENCV_LOG_LEVEL": "DEBUG", "OPENCV_VIDEOIO_DEBUG": "1"}
    loud["OPENCV_FFMPEG_LOGLEVEL"] = "56"
    events, logs = bench.listen(ParameterEvent, "/parameter_events"), bench.listen(Log, "/rosout")
    with (folder / "output").open("w") as output:
        options = {"cwd": folder, "env": os.environ | loud, "stdout": output, "stderr": output}
        with running(command, **options) as camera:
            yield
            camera.terminate()
            assert camera.wait(60) == 0
    said = (folder / "output").read_text(errors="replace")
    assert "pilot:***@" in said
    assert "hunter2" not in f"{said} {events} {logs} {bench.statuses}"


def test_a_password_is_shown_nowhere(bench, tmp_path, port):
    source = f"rtsp://pilot:{PASSWORD}@127.0.0.1:{port}/live"
    with talkative_camera(bench, tmp_path, source):
        bench.until_status("cannot open")


def test_the_source_parameter_is_redacted(bench, port):
    node = bench.camera(source=f"rtsp://pilot:{PASSWORD}@127.0.0.1:{port}/live")
    assert node.get_parameter("source").value == f"rtsp://pilot:***@127.0.0.1:{port}/live"


@pytest.mark.slow
@pytest.mark.skipif(
    not (shutil.which("mediamtx") and shutil.which("ffmpeg")), reason="needs mediamtx and ffmpeg"
)
def test_rtsp_comes_back_after_a_stall_and_a_restart(bench, tmp_path, port):
    images = bench.listen(Image, "image")

    def frames_arrive():
        bench.until_status("running")
        enough = len(images) + 5
        bench.until(lambda: len(images) >= enough)

    with talkative_camera(bench, tmp_path, f"rtsp://pilot:{PASSWORD}@127.0.0.1:{port}/live"):
        bench.until_status("cannot open")
        with rtsp_server(bench, tmp_path, port) as server:
            frames_arrive()
            server.send_signal(signal.SIGSTOP)
            bench.until_status("trying again")
            server.send_signal(signal.SIGCONT)
            frames_arrive()
        bench.until_status("trying again")
        with rtsp_server(bench, tmp_path, port):
            frames_arrive()
            assert int(bench.until_status("running")["reconnections"]) >= 2
    stamps = [(image.header.stamp.sec, image.header.stamp.nanosec) for image in images]
    assert stamps == sorted(set(stamps))
    assert (images[-1].width, images[-1].height) == (160, 120)
