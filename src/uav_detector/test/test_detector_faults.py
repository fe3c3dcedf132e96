"""The real node, when its runtime, its model or its surroundings are at fault."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from detector_rig import PATIENCE, command, running
from sensor_msgs.msg import Image

from uav_perception.catalogue import choose
from uav_transport.image_message import encode_bgr

GREY = np.full((90, 160, 3), 114, np.uint8)
# The real runtime, until it is shown a white frame.
FAULTY = """
import ctypes, time
from uav_detector import stream
from uav_vision.runtimes.openvino import _OpenVinoRequest as Request
stream._STALL_SECONDS, stream._HANG_SECONDS = 1, 4
sound = Request.run
def run(request):
    if request.canvas[0, 0, 0] == 255:
        {}
    return sound(request)
Request.run = run
"""


def send_white(rig):
    publisher = rig.node.create_publisher(Image, "image", 1)
    return lambda: publisher.publish(encode_bgr(rig.header(), np.full_like(GREY, 255)))


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("raise RuntimeError('the device is gone')", "the device is gone"),
        ("time.sleep(999)", "the runtime answers none"),
        pytest.param("ctypes.PyDLL(None).sleep(999)", "Timeout", marks=pytest.mark.slow),
    ],
    ids=["throws", "hangs", "hangs_holding_the_interpreter"],
)
def test_a_runtime_that_fails_ends_the_process(fault, said):
    with running(command(prelude=FAULTY.format(fault))) as rig:
        rig.until(lambda: rig.process.poll() is not None, send_white(rig))
        assert rig.process.returncode == 1
        assert said in rig.process.stderr.read()


def test_it_works_while_simulated_time_stands_still():
    with running(command("use_sim_time:=true")) as rig:
        send = send_white(rig)
        rig.until(lambda: float(rig.status("", send).get("latency_ms", 0)) > 0)
        rig.until(lambda: rig.answers)
        assert rig.answers[0].header.stamp.sec == 1


@pytest.mark.slow
def test_it_works_under_numpy_1(side_packages):
    prelude = (
        f"import sys; sys.path.insert(0, {str(side_packages('numpy==1.26.4'))!r});"
        "import numpy; assert numpy.__version__ == '1.26.4'"
    )
    with running(command(prelude=prelude)) as rig:
        publisher = rig.node.create_publisher(Image, "image", 1)
        assert rig.answer(publisher, lambda header: encode_bgr(header, GREY)).detections == []


def refusal(words):
    result = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr


def test_a_model_with_another_output_layout_is_refused(tmp_path):
    folder = shutil.copytree(choose("cpu").bundle.folder, tmp_path / "model")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["labels"].append("boat")
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert "the network gives outputs of" in refusal(command(f"model:={folder}"))


def test_an_old_vision_msgs_is_refused():
    """Up to Galactic, a box's centre was the Pose2D of geometry_msgs."""
    prelude = (
        "import geometry_msgs.msg as old, vision_msgs.msg as ours;"
        "ours.BoundingBox2D.center = property(lambda _: old.Pose2D(), lambda *_: None)"
    )
    assert "install version 4.0 or newer" in refusal(command(prelude=prelude))
