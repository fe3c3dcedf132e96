"""Tiling through the real commands and nodes, with the shipped model."""

import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

from uav_data.flight import Flight
from uav_data.readers import read_dataset
from uav_perception.catalogue import choose
from uav_perception.cli import main
from uav_vision.detector import Detector
from uav_vision.frames import frame_of
from uav_vision.nms import iou
from uav_vision.runtimes.onnxruntime import OnnxRuntime
from uav_vision.tiling import Tiling

MODEL = ["--device", "cpu", "--model", "yolo-rtuav"]


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """A dataset of one image: four frames side by side, whose cars the tiles' edges cut."""
    frame = Flight(frames=1, size=(960, 540))[0]
    folder = tmp_path_factory.mktemp("survey")
    for part in ("images", "annotations"):
        (folder / part).mkdir()
    cv2.imwrite(str(folder / "images/a.jpg"), np.tile(frame.image, (2, 2, 1)))
    objects = frame.truth.objects
    rows = [
        f"{left + x:.0f},{top + y:.0f},{width:.0f},{height:.0f},1,4,0,0\n"
        for (left, top), (width, height) in zip(objects.boxes[:, :2], objects.sizes, strict=True)
        for x in (0, 960)
        for y in (0, 540)
    ]
    (folder / "annotations/a.txt").write_text("".join(rows))
    return folder


def test_seams_swallow_no_neighbours_and_leave_no_fragments(survey, tmp_path):
    assert main(["detect", str(survey), "--out", str(tmp_path / "out"), *MODEL, "--tile"]) == 0
    table = np.loadtxt(tmp_path / "out/detections.csv", str, delimiter=",", skiprows=1)
    corners, sizes = table[:, 2:4].astype(float), table[:, 4:6].astype(float)
    found = np.hstack([corners, corners + sizes])
    truth = read_dataset(survey).samples[0].truth.objects.boxes
    overlaps = iou(truth.T[:, :, None], found.T[:, None, :])

    windows = Tiling(True).windows((1920, 1080), (960, 544))
    seams = [(axis, x) for axis in (0, 1) for x in np.unique(windows[:, axis::2])[1:-1]]
    cut = np.any([(truth[:, a] + 3 < x) & (x < truth[:, a + 2] - 3) for a, x in seams], axis=0)
    touching = iou(truth.T[:, :, None], truth.T[:, None, :]) > 0
    assert cut.sum() > 20
    assert (overlaps[cut].max(axis=1) > 0.5).mean() > 0.9
    assert (overlaps[touching.sum(axis=1) > 1].max(axis=1) > 0.5).mean() > 0.9
    assert (overlaps[cut][:, table[:, 1] == "car"] > 0.5).sum(axis=1).max() == 1
    on_seam = np.any([(abs(found[:, a::2] - x) < 2).any(axis=1) for a, x in seams], axis=0)
    of_cut = overlaps[cut].max(axis=0) > 0.1
    assert (overlaps.max(axis=0)[on_seam & of_cut] > 0.7).all()


def test_the_nodes_tile_as_the_command_does(survey, tmp_path):
    reports = []
    for name, words in {"own": [], "nodes": ["--ros"]}.items():
        command = ["eval", survey, "--out", tmp_path / name, *MODEL, "--tile", "--tile-size=1200"]
        subprocess.run([sys.executable, "-m", "uav_perception.cli", *command, *words], check=True)
        reports.append(json.loads((tmp_path / name / "report.json").read_text()))
    assert reports[0]["ap"] == pytest.approx(reports[1]["ap"])
    assert reports[0]["ap"] > 0.2
    assert [report["setup"]["detector"]["tile_size"] for report in reports] == [1200, 1200]


def test_too_many_tiles_are_refused_by_the_images_name(survey, tmp_path, capsys):
    words = ["detect", str(survey), "--out", str(tmp_path / "out"), "--tile", "--tile-size=64"]
    assert main([*words, *MODEL]) == 1
    assert "a.jpg: a 1920x1080 image needs" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_onnx_runtimes_batches_give_the_boxes_of_single_tiles(monkeypatch):
    """On the CPU, which otherwise takes no batches."""
    bundle = choose("cpu", "yolo-rtuav").bundle
    model = bundle.model._replace(input=bundle.model.input._replace(width=320, height=192))
    runtime = OnnxRuntime(bundle.read(bundle.graph(["float"])))
    frame = frame_of(Flight(frames=1, size=(960, 540))[0].image[100:400, 200:700])
    single = Detector(model, runtime, Tiling(True)).detect(frame).detections
    monkeypatch.setattr(runtime, "_target", "GPU")
    assert runtime.batches((320, 192))
    batched = Detector(model, runtime, Tiling(True)).detect(frame).detections
    assert len(single) > 3
    np.testing.assert_allclose(batched.boxes, single.boxes, atol=0.01)
