"""Every command under Ctrl-C, SIGTERM and a full disk, as a process of its own."""

import contextlib
import os
import re
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from uav_data.bags import create_bag
from uav_data.flight import Flight
from uav_data.readers import read_footage

PATIENCE = 120
UAV = [sys.executable, "-m", "uav_perception.cli"]
TRAIN = "train ../labelled --device cpu --set size=[96,96] --set crop=64 --set batch=2"
TRAIN += " --set mixed_precision=false --set validations=1 --set steps="
DARKNET = """[net]\nwidth=64\nheight=64\nchannels=3
[convolutional]\nfilters=6\nsize=32\nstride=32\nactivation=linear
[yolo]\nmask=0\nanchors=8,8\nclasses=1\nnum=1\n"""


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Long enough that no command ends before its signal. Commands run in folders beside them."""
    root = tmp_path_factory.mktemp("survival")
    cv2.imwrite(str(root / "frame.jpg"), Flight(frames=1, size=(640, 360))[0].image)
    for name, count in (("many", 1500), ("labelled", 12)):
        (root / name).mkdir()
        for index in range(count):
            (root / name / f"{index:010d}_000000000.jpg").hardlink_to(root / "frame.jpg")
    create_bag(read_footage(root / "many"), root / "unlabelled", rate=1)
    for name in ("many", "labelled"):
        (root / name / "0000000000_000000000.jpg").unlink()  # a bag's stamps start at 1 s
        for image in [*(root / name).iterdir()]:
            image.with_suffix(".txt").write_text("0 .5 .5 .1 .1")
        (root / name / "classes.txt").write_text("car")
    create_bag(read_footage(root / "many"), root / "bag")
    create_bag(read_footage(root / "labelled"), root / "short")
    video = cv2.VideoWriter(str(root / "frame.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 9, (640, 360))
    for _ in range(3):
        video.write(cv2.imread(str(root / "frame.jpg")))
    video.release()
    (root / "tiny.cfg").write_text(DARKNET)
    header = np.array([0, 2, 0, 0, 0], "<i4").tobytes()
    (root / "tiny.weights").write_bytes(header + bytes(4 * (6 + 6 * 3 * 32 * 32)))
    return root


@pytest.fixture
def folder(inputs, tmp_path):
    path = inputs / tmp_path.name
    path.mkdir()
    yield path
    for process in processes_in(path):  # of a test that failed
        os.kill(int(process.name), signal.SIGTERM)


@pytest.fixture
def seconds(request):
    """Only the slow tests expect an idle machine."""
    return 2 if request.node.get_closest_marker("slow") else PATIENCE


def start(words, folder, program=UAV, **options):
    if "../run" in words and not (folder.parent / "run").exists():
        subprocess.run([*UAV, *f"{TRAIN}1 --out ../run".split()], cwd=folder, check=True)
    return subprocess.Popen(
        [*program, *words.split()],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        **options,
    )


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink() == folder:
                found.append(process)
    return found


def mapped(folder, pattern):
    found = set()
    for process in processes_in(folder):
        with contextlib.suppress(OSError):
            found.update(re.findall(pattern, (process / "maps").read_text()))
    return found


def files_in(folder):
    """With the folders that hold drafts and scratch files."""
    paths = (path for path in folder.rglob("*") if "torchinductor" not in str(path))
    return {p.name for p in paths if p.is_file() or p.name.startswith((".partial", "tmp", "uav-"))}


def loading(library):
    return lambda folder: mapped(folder, library)


def writing(folder):
    return any(".partial" in name for _, names, _ in os.walk(folder) for name in names)


def segments(folder):
    return mapped(folder, r"/dev/shm/fast\w+_[0-9a-f]{16}\b")


def replaying(folder):
    return len(segments(folder)) >= 3


def training(folder):
    return (folder / "out/batch.jpg").exists()


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def wait_for(moment, process, folder):
    deadline = time.monotonic() + PATIENCE
    while not moment(folder):
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def assert_stops(process, folder, number, seconds):
    shared, sent = segments(folder), time.monotonic()
    # A terminal signals the whole group, and a service manager may signal only the leader.
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    output = process.communicate(timeout=PATIENCE)[0]
    assert time.monotonic() - sent < seconds
    assert process.returncode == 130 or ("run" in process.args and process.returncode == 0), output
    assert not re.search("Traceback|error|Exception", output), output
    assert processes_in(folder) == []
    assert files_in(folder) <= {"batch.jpg", "checkpoint.pt", "curves.png"}
    assert [name for name in shared if os.path.exists(name)] == []


SIGNALS = pytest.mark.parametrize("number", [signal.SIGTERM, slow(signal.SIGINT)])


@SIGNALS
@pytest.mark.parametrize(
    ("words", "moment"),
    [
        ("engine build", loading("numpy")),
        ("doctor", loading("cv2")),
        ("bag info ../bag", loading("numpy")),
        ("detect ../many --out out", loading("pyopenvino")),
        ("detect ../bag --out out --draw", writing),
        ("eval ../many --out out", writing),
        ("eval ../bag --out out --device cpu", loading("cpu_plugin")),
        ("eval ../bag --out out --ros --shared-classes", replaying),
        ("bag create ../many out", writing),
        ("bag export ../bag out", writing),
        ("bag label ../unlabelled ../many out", writing),
        ("bench --device cpu --seconds 999", loading("cpu_plugin")),
        ("demo", writing),
        ("demo ../bag", replaying),
        ("run --source ../bag --track", segments),
        slow(f"{TRAIN}99999 --out out", loading("libtorch")),
        slow(f"{TRAIN}99999 --out out", training),
        slow("export ../run --out out", writing),
        slow("import ../tiny.cfg --labels ../many/classes.txt --out out", loading("onnx_cpp2py")),
    ],
)
def test_a_signal_stops_the_command_and_leaves_nothing(folder, words, moment, number, seconds):
    process = start(words, folder)
    wait_for(moment, process, folder)
    assert_stops(process, folder, number, seconds)


@SIGNALS
def test_a_library_call_that_never_returns_is_abandoned(folder, number, seconds):
    script = """if True:
        import hashlib, pathlib
        from uav_perception.stopping import stop_on_signals
        from uav_vision.files import staged
        with stop_on_signals(), staged(pathlib.Path("out")) as draft:
            draft.write_text("half")
            hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
    """
    process = start("", folder, [sys.executable, "-c", script])
    wait_for(lambda _: any(folder.glob("*/out")), process, folder)
    assert_stops(process, folder, number, seconds)


def test_nodes_that_hang_are_killed_and_their_shared_memory_is_freed(folder):
    process = start("eval ../bag --out out --ros --shared-classes", folder)
    wait_for(replaying, process, folder)
    for node in {int(path.name) for path in processes_in(folder)} - {process.pid}:
        os.kill(node, signal.SIGSTOP)
    assert_stops(process, folder, signal.SIGINT, PATIENCE)


@pytest.mark.parametrize(
    ("words", "room"),
    [
        ("detect ../labelled --out out --confidence 0.01", 500),
        ("detect ../labelled --out out --draw", 20_000),
        ("detect ../frame.avi --out out --draw --confidence 1", 20_000),
        ("eval ../short --out out --shared-classes", 20_000),
        ("eval ../labelled --out out", 20_000),
        ("bag create ../many out", 3_000_000),
        ("bag export ../short out", 500),
        ("bag label ../unlabelled ../labelled out", 3_000_000),
        ("demo", 20_000),
        slow(f"{TRAIN}1 --out out", 1_000_000),
        slow("export ../run --out out", 1_000_000),
        slow("import ../tiny.cfg --labels ../many/classes.txt --out out", 20_000),
    ],
)
def test_a_full_disk_is_named_and_leaves_nothing(folder, words, room):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    with start(words, folder, preexec_fn=fill) as process:
        output = process.communicate(timeout=PATIENCE)[0]
    assert process.returncode == 1, output
    assert re.search(r"^error: cannot write .*free some disk space", output, re.M), output
    assert "Traceback" not in output
    assert files_in(folder) <= {"batch.jpg"}
