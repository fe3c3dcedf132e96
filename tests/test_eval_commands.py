"""`uav eval` and evaluate.launch.py, with the shipped model over real DDS."""

import contextlib
import csv
import json
import os
import shutil
import sqlite3
import subprocess
import sys

import pytest

from uav_data.bags import create_flight_bag
from uav_data.flight import Flight
from uav_perception.catalogue import choose
from uav_perception.cli import main
from uav_perception.plans.evaluation import Benchmark, benchmark_plan, evaluate_plan
from uav_perception.processes import run_plan
from uav_transport.bags.reader import Bag

FRAMES = 4
PATIENCE = 300
needs_launch = pytest.mark.skipif(
    not shutil.which("ros2"), reason="`ros2 launch` comes only with a ROS 2 installation"
)


def uav(*words):
    return main([str(word) for word in words])


def report_in(folder):
    return json.loads((folder / "report.json").read_text())


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("eval") / "it's a flight: 1"
    create_flight_bag(Flight(frames=FRAMES), path)
    return path


@pytest.fixture(scope="module")
def recording(bag, tmp_path_factory):
    """What a board without the scoring libraries leaves."""
    path = tmp_path_factory.mktemp("board") / "nano" / "recording"
    run_plan(benchmark_plan(choose("cpu"), Bag(bag), "", Benchmark(timeout=60.0), path))
    return path


def test_the_nodes_a_recording_and_one_process_score_alike(bag, recording, tmp_path):
    assert uav("eval", bag, "--out", tmp_path / "live", "--device", "cpu", "--realtime") == 0
    live = report_in(tmp_path / "live")
    assert (live["protocol"], live["frames"], live["frames_scored"]) == ("coco", FRAMES, FRAMES)
    assert live["ap50"] > 0.3
    assert live["fps"] > 0
    assert live["realtime"]["streaming"]["ap50"] < live["ap50"]
    assert live["detections"] | {"confidence": 0.01, "class_filter": []} == live["detections"]
    assert live["setup"]["model"]["name"] == choose("cpu").bundle.name
    assert live["setup"]["device"] == "cpu"
    assert "openvino" in live["setup"]["versions"]

    assert uav("eval", bag, "--out", tmp_path / "direct", "--device", "cpu") == 0
    assert (live["mode"], report_in(tmp_path / "direct")["mode"]) == ("lockstep", "in_process")
    assert uav("eval", recording, "--out", tmp_path / "alone") == 0
    assert uav("eval", bag, "--detections", recording, "--out", tmp_path / "joined") == 0
    for name, pictured in {"live": True, "direct": True, "alone": False, "joined": True}.items():
        report = report_in(tmp_path / name)
        for key in ("classes", "confusion", "best_threshold", "detections", "notes"):
            assert report[key] == live[key]
        assert report["latency_ms"]["median"] > 0
        assert ("data:image/jpeg" in (tmp_path / name / "report.html").read_text()) == pictured


def test_without_ros_it_scores_boxes_and_tracks_and_refuses_a_replay(bag, tmp_path):
    script = "import sys, uav_perception.cli as c; sys.modules['rclpy'] = None; sys.exit(c.main())"
    command = [sys.executable, "-c", script, "eval", bag, "--device", "cpu", "--out", tmp_path]
    refused = subprocess.run([*command, "--realtime"], capture_output=True, text=True)
    assert (refused.returncode, "needs ROS 2" in refused.stderr) == (1, True)
    assert "without ROS" in subprocess.check_output([*command, "--track"], text=True)
    assert report_in(tmp_path)["tracks"]["hota"] > 0.1


def test_a_damaged_image_counts_as_missed(bag, tmp_path, caplog):
    copy = shutil.copytree(bag, tmp_path / "bag")
    with contextlib.closing(sqlite3.connect(next(copy.glob("*.db3")))) as database, database:
        largest = "SELECT id FROM messages ORDER BY length(data) DESC LIMIT 1"
        database.execute(f"UPDATE messages SET data = substr(data, 1, 999) WHERE id = ({largest})")
    assert uav("eval", copy, "--out", tmp_path, "--device", "cpu") == 0
    assert report_in(tmp_path)["frames_unanswered"] == 1
    assert "skipped the frame" in caplog.text


@pytest.mark.parametrize(
    ("minimum", "status"), [("--min-ap50=0.1", 0), ("--min-ap50=1", 1), ("--min-fps=1e9", 1)]
)
def test_minimums_set_the_status_and_keep_the_report(recording, tmp_path, minimum, status):
    assert uav("eval", recording, "--out", tmp_path, "--protocol", "visdrone", minimum) == status
    assert report_in(tmp_path)["protocol"] == "visdrone"


@pytest.mark.parametrize("name", ["report.json", "report.html"])
def test_a_report_is_replaced_only_when_asked(recording, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert uav("eval", recording, "--out", tmp_path) == 1
    assert (tmp_path / name).read_text() == "mine"
    assert uav("eval", recording, "--out", tmp_path, "--overwrite") == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--class-map", "car"], "FROM=TO"),
        (["--class-map", "lorry=truck"], "neither side has"),
        (["--min-ap50", "50"], "from 0 to 1"),
        (["--rate", "-1"], "above 0"),
        (["--external", "--model", "yolo-rtuav"], "only one of"),
        (["--detections", ".", "--realtime"], "no replay options"),
    ],
)
def test_bad_options_are_refused(bag, tmp_path, capsys, options, cause):
    assert uav("eval", bag, "--out", tmp_path, *options) == 1
    assert cause in capsys.readouterr().err


def test_only_an_external_detector_leaves_the_private_domain(bag, tmp_path):
    ours, theirs = (evaluate_plan(choice, Bag(bag), tmp_path) for choice in (choose("cpu"), None))
    assert ours.environment["ROS_DOMAIN_ID"] != os.environ["ROS_DOMAIN_ID"]
    assert ours.environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    assert [name for name in theirs.environment if name.startswith("ROS_")] == []


def test_recordings_are_compared(bag, recording, tmp_path):
    both = ["--detections", recording] * 2
    assert uav("eval", bag, *both, "--out", tmp_path) == 0
    with (tmp_path / "comparison.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["Model"] for row in rows] == ["nano", "nano-2"]
    assert float(rows[1]["AP50"]) == pytest.approx(report_in(tmp_path / "nano-2")["ap50"], abs=1e-4)
    assert "n/a" not in rows[0].values()


@pytest.mark.slow
def test_models_are_compared_with_their_tracks(bag, tmp_path):
    words = ["eval", bag, "--out", tmp_path, "--ros", "--track", *["--model", "yolo-rtuav"] * 2]
    subprocess.run(
        [sys.executable, "-m", "uav_perception.cli", *words], check=True, timeout=PATIENCE
    )
    first, second = (report_in(tmp_path / name) for name in ("yolo-rtuav", "yolo-rtuav-2"))
    assert first["ap"] == second["ap"]
    assert first["tracks"]["hota"] > 0.1
    assert "yolo-rtuav-2" in (tmp_path / "comparison.md").read_text()


@pytest.mark.slow
def test_real_images_score_as_in_the_reference_script(shared_data, tmp_path):
    source, part = shared_data / "visdrone" / "val", tmp_path / "val"
    for folder in ("images", "annotations"):
        (part / folder).mkdir(parents=True)
        for file in sorted((source / folder).iterdir())[::10]:
            shutil.copy(file, part / folder)
    assert uav("eval", part, "--out", tmp_path) == 0
    found = tmp_path / "found"
    assert uav("detect", part, "--out", found, "--format", "visdrone", "--confidence", 0.01) == 0
    script = shared_data.parent / "tools" / "score_visdrone.py"
    reference = json.loads(subprocess.check_output([sys.executable, script, part, found]))
    report = report_in(tmp_path)
    assert report["frames_scored"] == reference["images"]
    for key in ("ap50", "ap"):
        assert report[key] == pytest.approx(reference[key], abs=0.002)


def launch(bag, out, *more, **variables):
    command = [
        "ros2",
        "launch",
        "uav_perception",
        "evaluate.launch.py",
        f"bag:={bag}",
        f"out:={out}",
    ]
    return subprocess.run(
        [*command, *more], env=os.environ | variables, timeout=PATIENCE
    ).returncode


@needs_launch
def test_launch_writes_the_report_and_exits(bag, tmp_path):
    (tmp_path / "cars.yaml").write_text("/**/detector:\n  ros__parameters:\n    classes: [car]\n")
    more = ["namespace:=uav1", "track:=true", "protocol:=voc", f"params_file:={tmp_path}/cars.yaml"]
    assert launch(bag, tmp_path, *more) == 0
    report = report_in(tmp_path)
    assert (report["protocol"], report["frames_unanswered"]) == ("voc", 0)
    assert report["detections"]["class_filter"] == ["car"]
    assert report["tracks"]["hota"] > 0


@needs_launch
def test_launch_fails_when_the_evaluator_does(bag, tmp_path):
    assert launch(bag, tmp_path, "class_map:=lorry=truck") != 0
    assert list(tmp_path.iterdir()) == []


@needs_launch
def test_a_board_that_cannot_score_records_with_its_power_mode(bag, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['hotcoco'] = None\n")
    (tmp_path / "nvpmodel").write_text("#!/bin/sh\necho 'NV Power Mode: MAXN'\necho 0\n")
    (tmp_path / "nvpmodel").chmod(0o755)
    board = {name: f"{tmp_path}:{os.environ[name]}" for name in ("PATH", "PYTHONPATH")}
    assert launch(bag, tmp_path / "board", "rate:=5", **board) == 0
    assert [path.name for path in (tmp_path / "board").iterdir()] == ["recording"]
    assert uav("eval", tmp_path / "board" / "recording", "--out", tmp_path / "desk") == 0
    report = report_in(tmp_path / "desk")
    assert report["setup"]["machine"]["power_mode"] == "MAXN (mode 0)"
    assert (report["frames_unanswered"], report["realtime"]["rate"]) == (0, 5)
