"""`uav detect`, `uav demo`, `uav bag` and `uav models`, with the shipped model."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import NavSatFix

from uav_data.bags import create_flight_bag
from uav_data.flight import Flight
from uav_data.readers import read_dataset
from uav_perception.cli import main
from uav_transport.bags.reader import Bag

ROOT = Path(__file__).resolve().parent.parent


def uav(*words):
    return main([str(word) for word in words])


def frame_count(video):
    return int(cv2.VideoCapture(str(video)).get(cv2.CAP_PROP_FRAME_COUNT))


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    for name, frame in zip(["=1+1", "b"], Flight(frames=2), strict=True):
        cv2.imwrite(str(folder / f"{name}.jpg"), frame.image)
    return folder


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "my flight: 1.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 15, (1280, 720))
    for frame in Flight(frames=6):
        writer.write(frame.image)
    writer.release()
    return path


def test_every_format_holds_the_same_boxes(images, tmp_path):
    for name in ("csv", "visdrone", "coco", "yolo"):
        assert uav("detect", images, "--out", tmp_path / name, "--format", name) == 0
    with (tmp_path / "csv/detections.csv").open() as file:
        rows = list(csv.reader(file))[1:]
    assert {row[0] for row in rows} == {"'=1+1.jpg", "b.jpg"}
    boxes = np.array([row[2:6] for row in rows if row[0] == "b.jpg"], float)
    labels = [row[1] for row in rows if row[0] == "b.jpg"]
    assert labels.count("car") > 10

    visdrone = np.loadtxt(tmp_path / "visdrone/b.txt", delimiter=",")
    assert np.array_equal(visdrone[:, :4], boxes)
    assert (visdrone[:, 5] == 4).tolist() == [label == "car" for label in labels]
    coco = json.loads((tmp_path / "coco/detections.json").read_text())
    assert [a["bbox"] for a in coco["annotations"] if a["image_id"] == 2] == boxes.tolist()
    (tmp_path / "yolo/images").symlink_to(images)
    dataset = read_dataset(tmp_path / "yolo")
    objects = dataset.samples[1].truth.objects
    assert np.allclose(np.hstack([objects.boxes[:, :2], objects.sizes]), boxes, atol=0.02)
    assert [dataset.labels[index] for index in objects.classes] == labels


def test_a_video_and_its_bag_are_detected_and_drawn(video, tmp_path, capsys):
    assert uav("bag", "create", video, tmp_path / "bag") == 0
    assert "6  sensor_msgs/msg/CompressedImage" in capsys.readouterr().out
    for index, source in enumerate([video, tmp_path / "bag"]):
        out = tmp_path / f"out{index}"
        assert uav("detect", source, "--out", out, "--draw", "--classes", "car") == 0
        rows = [line.split(",") for line in (out / "detections.csv").read_text().splitlines()[1:]]
        assert (len({row[0] for row in rows}), {row[1] for row in rows}) == (6, {"car"})
        assert frame_count(out / "drawn.mp4") == 6
        with (out / "tracks.csv").open() as file:
            tracks = list(csv.DictReader(file))
        assert 10 < len({row["track_id"] for row in tracks}) < len(tracks) / 3
        assert float(tracks[-1]["time"]) - float(tracks[0]["time"]) == pytest.approx(4 / 15)


def test_a_bag_with_pose_gives_geojson(tmp_path, capsys):
    flight, bag = Flight(frames=8), tmp_path / "bag"
    create_flight_bag(flight, bag)
    assert (
        uav("detect", bag, "--out", tmp_path / "a", "--locate", ROOT / "examples/flight.yaml") == 0
    )
    features = json.loads((tmp_path / "a/targets.geojson").read_text())["features"]
    assert len({feature["properties"]["track_id"] for feature in features}) == len(features) > 20
    errors = []
    for feature in features:
        # The length of a degree of longitude and of latitude, at 45° north.
        place = np.subtract(feature["geometry"]["coordinates"], (-30, 45)) * (78_847, 111_132)
        truth = flight[round((feature["properties"]["stamp"] - 1) * 15)].ground_positions
        errors.append(np.linalg.norm(truth - place, axis=1).min())
    assert np.median(errors) < 0.5
    fix = deserialize_message(next(Bag(bag).messages(["/fix"])).data, NavSatFix)
    assert (round(fix.latitude), round(fix.longitude), fix.status.service) == (45, -30, 1)

    assert (
        uav("detect", bag, "--out", tmp_path / "b", "--locate", ROOT / "examples/mavros.yaml") == 1
    )
    assert "set pose_topic" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--device", "toaster"], "unknown device"),
        (["--device", "ncs2"], "the device ncs2 cannot run here"),
        (["--model", "nothing"], "yolo-rtuav"),
        (["--confidence", "25"], "from 0 to 1"),
        (["--classes", "boat"], "no class 'boat'"),
    ],
)
def test_a_bad_option_stops_with_the_cause(images, tmp_path, capsys, words, message):
    assert uav("detect", images, "--out", tmp_path / "out", *words) == 1
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_a_users_folder_is_not_written_into(images, capsys):
    assert uav("detect", images, "--out", images, "--format", "yolo") == 1
    assert "--overwrite" in capsys.readouterr().err


def test_a_damaged_image_is_named_and_leaves_no_output(images, tmp_path, capsys):
    (tmp_path / "cut.jpg").write_bytes((images / "b.jpg").read_bytes()[:5000])
    assert uav("detect", tmp_path / "cut.jpg", "--out", tmp_path / "out") == 1
    assert "cut.jpg" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["cut.jpg"]


def test_models_states_the_cost_and_licence(capsys):
    assert uav("models") == 0
    assert "non-commercial" in capsys.readouterr().out
    assert uav("models", "--networks", "--classes", 7) == 0
    rows = {row.split()[0]: row.split()[1:] for row in capsys.readouterr().out.splitlines()}
    assert (rows["yolo-rtuav"][0], rows["yolov4-tiny"][0], len(rows)) == ("1.44", "5.89", 23)


def test_detecting_loads_no_torch_and_no_telemetry(images, tmp_path):
    script = (
        "import sys; from uav_perception.cli import main; assert main(sys.argv[1:]) == 0;"
        "assert not any(sys.modules.get(name) for name in ('torch', 'openvino_telemetry'))"
    )
    command = [sys.executable, "-c", script, "detect", images, "--out", tmp_path]
    assert subprocess.run(command).returncode == 0


def demo(folder, *words):
    result = subprocess.run(
        [ROOT / "tools/demo", *words], cwd=folder, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_demo_finds_the_generated_vehicles(tmp_path):
    assert "generated imagery" in demo(tmp_path)
    report = json.loads((tmp_path / "runs/demo-1/report.json").read_text())
    assert report["frames_scored"] == frame_count(tmp_path / "runs/demo-1/annotated.mp4") == 90
    assert report["ap50"] > 0.8


def test_the_demo_takes_a_users_video_and_keeps_earlier_output(video, tmp_path):
    (tmp_path / "runs/demo-1").mkdir(parents=True)
    assert "no score" in demo(tmp_path, video)
    assert frame_count(tmp_path / "runs/demo-2/annotated.mp4") == 6


def test_the_score_on_visdrone_is_the_reference_scorers(shared_data, tmp_path):
    split, scorer = shared_data / "visdrone/val", shared_data.parent / "tools/score_visdrone.py"
    assert uav("eval", split, "--out", tmp_path / "eval") == 0
    report = json.loads((tmp_path / "eval/report.json").read_text())
    assert (
        uav(
            "detect",
            split,
            "--out",
            tmp_path / "found",
            "--format",
            "visdrone",
            "--confidence",
            0.01,
        )
        == 0
    )
    reference = json.loads(
        subprocess.check_output([sys.executable, scorer, split, tmp_path / "found"])
    )
    assert report["frames_scored"] == reference["images"] == 186
    assert report["ap50"] > 0.2
    assert [report["ap50"], report["ap"]] == pytest.approx(
        [reference["ap50"], reference["ap"]], abs=0.002
    )
