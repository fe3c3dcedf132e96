"""The commands, given what a flight really leaves: damaged bags, odd photographs, absent boards."""

import csv
import importlib.util
import re
import shutil
import sqlite3
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest

from uav_data.flight import Flight
from uav_perception.cli import main
from uav_transport.detections_message import DETECTIONS
from uav_transport.image_message import COMPRESSED_IMAGE


def uav(*words):
    return main([str(word) for word in words])


@pytest.fixture(scope="module")
def sound_bag(tmp_path_factory):
    folder = tmp_path_factory.mktemp("field")
    (folder / "images").mkdir()
    (folder / "annotations").mkdir()
    for index in range(24):
        noise = np.random.default_rng(index).integers(0, 256, (180, 320, 3), np.uint8)
        cv2.imwrite(str(folder / f"images/{index}.jpg"), noise)
        (folder / f"annotations/{index}.txt").write_text("10,10,20,20,1,4,0,0\n")
    assert uav("bag", "create", folder, folder / "bag") == 0
    return folder / "bag"


@pytest.fixture
def bag(sound_bag, tmp_path):
    return shutil.copytree(sound_bag, tmp_path / "bag")


def test_a_bag_after_a_power_loss_is_read_up_to_the_damage(bag, tmp_path, caplog):
    (bag / "metadata.yaml").unlink()
    (file,) = bag.iterdir()
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    assert uav("detect", bag, "--out", tmp_path / "out", "--format", "visdrone") == 0
    assert "cut short" in caplog.text
    assert list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("repeated", [COMPRESSED_IMAGE, DETECTIONS])
def test_eval_refuses_frames_that_share_a_stamp(bag, tmp_path, capsys, repeated):
    database = sqlite3.connect(next(bag.glob("*.db3")))
    topic = "topic_id = (SELECT id FROM topics WHERE type = ?)"
    first = f"SELECT data FROM messages WHERE {topic} LIMIT 1"
    database.execute(f"UPDATE messages SET data = ({first}) WHERE {topic}", [repeated] * 2)
    database.commit()
    database.close()
    assert uav("eval", bag, "--out", tmp_path / "out", "--device", "cpu") == 1
    assert "several frames have the stamp" in capsys.readouterr().err


def test_exif_rotation_moves_neither_pixels_nor_boxes(tmp_path):
    plain = cv2.imencode(".jpg", Flight(frames=1)[0].image)[1].tobytes()
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x0112, 3, 1, 6, 0)
    turned = plain[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + plain[2:]
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/plain.jpg").write_bytes(plain)
    (tmp_path / "photos/turned.jpg").write_bytes(turned)
    assert uav("detect", tmp_path / "photos", "--out", tmp_path / "out", "--format", "csv") == 0
    rows = list(csv.reader((tmp_path / "out/detections.csv").read_text().splitlines()))
    boxes = [[row[1:] for row in rows if row[0] == name] for name in ("plain.jpg", "turned.jpg")]
    assert boxes[0] == boxes[1] != []


def test_a_missing_ncs2_names_the_release_that_drives_it(capsys):
    assert uav("bench", "--device", "ncs2") == 1
    assert "OpenVINO 2022.3" in capsys.readouterr().err


@pytest.mark.skipif(bool(importlib.util.find_spec("tensorrt")), reason="it would build an engine")
def test_building_an_engine_ahead_names_what_is_missing(capsys):
    assert uav("engine", "build", "--device", "jetson_nano", "--camera", "1920x1080") == 1
    assert "cannot import tensorrt" in capsys.readouterr().err


def test_the_manual_names_only_tests_that_exist():
    root = Path(__file__).resolve().parent.parent
    files = [*root.glob("tests/test_*.py"), *root.glob("src/*/test/test_*.py")]
    defined = {name for file in files for name in re.findall(r"def (test_\w+)", file.read_text())}
    named = set(re.findall(r"`(test_\w+)`", (root / "docs/reliability.md").read_text()))
    assert named and not named - defined
