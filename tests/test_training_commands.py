"""From a dataset to a bundle that detects, as a user does it."""

import json
import shutil
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
import torch

from uav_perception.catalogue import find_model
from uav_perception.cli import main
from uav_training.checkpoint import load_checkpoint
from uav_training.weights import load_network

SMALL = ["size=[96,96]", "crop=64", "batch=4", "validations=2", "mixed_precision=false", "hue=0"]
UAV = [sys.executable, "-m", "uav_perception.cli"]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Red and green squares, in YOLO's layout."""
    root, random = tmp_path_factory.mktemp("squares"), np.random.default_rng(0)
    for split, count in (("train", 12), ("val", 4)):
        for kind in ("images", "labels"):
            (root / kind / split).mkdir(parents=True)
        for index in range(count):
            image, rows = random.integers(0, 60, (96, 96, 3), np.uint8), []
            for label, colour in enumerate([(0, 0, 255), (0, 255, 0)]):
                x, y = 48 * label + random.integers(10, 38), random.integers(10, 86)
                image[y - 8 : y + 8, x - 8 : x + 8] = colour
                rows.append(f"{label} {x / 96} {y / 96} {1 / 6} {1 / 6}\n")
            cv2.imwrite(str(root / "images" / split / f"{index}.png"), image)
            (root / "labels" / split / f"{index}.txt").write_text("".join(rows))
    (root / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [red, green]\n")
    return root


def training(dataset, run, steps, *more):
    settings = [word for setting in (*SMALL, f"steps={steps}") for word in ("--set", setting)]
    return ["train", str(dataset), "--out", str(run), "--device", "cpu", *settings, *more]


@pytest.fixture(scope="module")
def run(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "first"
    assert main(training(dataset, folder, 120)) == 0
    return folder


def test_two_commands_give_a_bundle_that_finds_the_objects(dataset, run, tmp_path):
    assert {path.name for path in run.iterdir()} == {"checkpoint.pt", "curves.png", "batch.jpg"}
    bundle = tmp_path / "squares"
    assert main(["export", str(run), "--out", str(bundle)]) == 0
    manifest = json.loads((bundle / "manifest.json").read_text())
    assert str(dataset) not in json.dumps(manifest)
    scores = manifest["provenance"]["validation"]
    assert min(scores["float"]["ap50"], scores["int8-openvino"]["ap50"]) > 0.8
    out = tmp_path / "found"
    assert (
        main(
            ["detect", str(dataset / "images/val/0.png"), "--model", str(bundle), "--out", str(out)]
        )
        == 0
    )
    rows = (out / "detections.csv").read_text().splitlines()[1:]
    assert {row.split(",")[1] for row in rows} == {"red", "green"}
    assert main(["export", str(run), "--out", str(bundle)]) == 1


def test_a_killed_run_resumes_to_the_same_weights(dataset, run, tmp_path):
    folder = tmp_path / "killed"
    with subprocess.Popen([*UAV, *training(dataset, folder, 120)]) as process:
        while not ((folder / "checkpoint.pt").exists() and load_checkpoint(folder).step):
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    assert 0 < load_checkpoint(folder).step < 120
    assert main(training(dataset, folder, 120)) == 0
    weights = [load_checkpoint(each).training_state["average"] for each in (folder, run)]
    torch.testing.assert_close(*weights)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("labels/train/0.txt", "0 0.5 0.5 0.1 0.1\n", "images or labels have changed"),
        ("data.yaml", "train: images/train\nval: images/val\nnames: [a, b]\n", "the classes were"),
    ],
)
def test_other_data_is_refused(dataset, run, tmp_path, capsys, file, text, message):
    moved = shutil.copytree(dataset, tmp_path / "moved")
    assert main(training(moved, run, 120)) == 0
    (moved / file).write_text(text)
    assert main(training(moved, run, 120)) == 1
    assert message in capsys.readouterr().err


def test_other_settings_and_other_folders_are_refused(dataset, run, capsys):
    assert main(training(dataset, run, 121)) == 1
    assert "steps was 120 and is now 121" in capsys.readouterr().err
    assert main(training(dataset, dataset, 1)) == 1
    assert "holds files" in capsys.readouterr().err


def test_a_damaged_checkpoint_is_named(run, tmp_path, capsys):
    (tmp_path / "checkpoint.pt").write_bytes((run / "checkpoint.pt").read_bytes()[:9999])
    assert main(["export", str(tmp_path), "--out", str(tmp_path / "bundle")]) == 1
    assert "damaged" in capsys.readouterr().err


def test_a_time_budget_ends_the_run(dataset, tmp_path):
    assert main(training(dataset, tmp_path, 10**9, "--minutes", "0.005")) == 0
    state = load_checkpoint(tmp_path)
    assert (state.progress, bool(state.best_weights)) == (1, True)


def test_a_shipped_model_is_fine_tuned_to_new_classes(dataset, tmp_path):
    assert main(training(dataset, tmp_path, 2, "--model", "yolo-rtuav")) == 0
    state, shipped = load_checkpoint(tmp_path), find_model("yolo-rtuav")
    name = "blocks.1.enter.0.weight"
    assert torch.allclose(
        state.best_weights[name], load_network(shipped).state_dict()[name], atol=0.01
    )
    assert len(state.best_weights["outputs.0.bias"]) == 3 * (5 + 2)
    assert "non-commercial" in state.started_from["licence"]


def test_a_student_learns_what_only_its_teacher_knows(dataset, run, tmp_path, caplog):
    """Its own training labels call every square red."""
    wrong = shutil.copytree(dataset, tmp_path / "wrong")
    for path in wrong.glob("labels/train/*.txt"):
        path.write_text(path.read_text().replace("\n1 ", "\n0 "))
    scores = []
    for name, more in (("alone", []), ("taught", ["--teacher", str(run)])):
        assert main(training(wrong, tmp_path / name, 80, "--set", "patches=true", *more)) == 0
        scores.append(load_checkpoint(tmp_path / name).best_scores["ap50"])
    assert scores[0] < 0.6 < 0.8 < scores[1]
    assert "the teacher had other images" in caplog.text

    assert main(["export", str(tmp_path / "taught"), "--out", str(tmp_path / "bundle")]) == 0
    assert find_model(str(tmp_path / "bundle")).manifest["provenance"]["taught_by"]["steps"] == 120


def test_a_teacher_that_does_not_fit_is_refused(dataset, run, tmp_path, capsys):
    def refusal(data, folder, teacher, *more):
        assert main(training(data, folder, 120, "--teacher", str(teacher), *more)) == 1
        return capsys.readouterr().err

    student, yolo = tmp_path / "student", ["--set", "network=yolo-rtuav"]
    assert "no checkpoint" in refusal(dataset, student, tmp_path / "missing")
    assert "only a swiftcentre learns" in refusal(dataset, student, run, *yolo)
    assert "the teacher was None" in refusal(dataset, run, run)
    assert main(training(dataset, tmp_path / "yolo", 1, *yolo)) == 0
    assert "is a yolo-rtuav" in refusal(dataset, student, tmp_path / "yolo")
    renamed = shutil.copytree(dataset, tmp_path / "renamed")
    (renamed / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [a, b]\n")
    assert "the teacher has the classes" in refusal(renamed, student, run)
    assert not student.exists()


def test_the_large_teacher_trains_but_is_not_exported(dataset, tmp_path, capsys):
    settings = ["--set", "network=swiftcentre-teacher", "--set", "pretrained=false"]
    assert main(training(dataset, tmp_path / "run", 2, *settings)) == 0
    assert "--teacher" in capsys.readouterr().out
    assert main(["export", str(tmp_path / "run"), "--out", str(tmp_path / "bundle")]) == 1
    assert "no board runs" in capsys.readouterr().err


@pytest.mark.parametrize(
    "network",
    [
        "yolo-rtuav",
        pytest.param("swiftcentre", marks=pytest.mark.slow),
        pytest.param("centernet-triplet-resnet18", marks=pytest.mark.slow),
    ],
)
def test_two_processes_train_one_model(dataset, run, tmp_path, monkeypatch, network):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--local-addr=127.0.0.1",
    ]
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    words = training(
        dataset, tmp_path, 60, "--set", f"network={network}", "--set", "pretrained=false"
    )
    if network == "swiftcentre":
        words += ["--teacher", str(run)]
    result = subprocess.run(
        [*torchrun, *rendezvous, *UAV[1:], *words], capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Best validation") == 1
    state = load_checkpoint(tmp_path)
    losses = [sum(row.values()) - row["step"] for row in state.history if "ap" not in row]
    assert state.step == 60
    assert np.mean(losses[-10:]) < 0.7 * np.mean(losses[:5])
