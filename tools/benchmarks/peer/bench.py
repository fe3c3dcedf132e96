"""What the benchmark's parts share: the data, the models of both sides, and the way to run them."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from yolo_layout import write_yolo_data

from uav_data.readers import read_dataset
from uav_perception.catalogue import Choice, choose
from uav_vision.frames import frame_of

HERE = Path(__file__).parent
UAV = [sys.executable, "-m", "uav_perception.cli"]
JOB = [sys.executable, str(HERE / "jobs.py")]
_FORMATS = {"PyTorch": ".pt", "OpenVINO": "_openvino_model", "INT8": "_int8_openvino_model"}
_CALIBRATION_IMAGES = 48


def run(*words: object) -> str:
    """The last line that the command prints."""
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{done.args} failed:\n{done.stdout[-1000:]}{done.stderr[-3000:]}")
    return done.stdout.strip().rpartition("\n")[2]


def seconds(*words: object) -> float:
    started = time.perf_counter()
    run(*words)
    return time.perf_counter() - started


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


class Bench:
    """Exports and scores of the peer are kept in `weights`, beside what train.py wrote."""

    def __init__(self, train: Path, val: Path, weights: Path, scratch: Path, model: str) -> None:
        self.train, self.val, self.weights, self.scratch = train, val, weights, scratch
        self.data = read_dataset(val)
        self.ours = choose("cpu", model)

    @cached_property
    def peers(self) -> dict[str, Path]:
        """Each model in each of its formats, by name."""
        paths = {}
        for model in ("yolo26n", "yolo11n"):
            if not (self.weights / f"{model}.onnx").exists():
                samples = read_dataset(self.train).samples
                some = samples[:: max(1, len(samples) // _CALIBRATION_IMAGES)]
                data = write_yolo_data(some, some, self.data.labels, self.scratch / model)
                run(*JOB, "export", self.weights / f"{model}.pt", data)
            paths |= {f"{model} {k}": self.weights / f"{model}{v}" for k, v in _FORMATS.items()}
        return paths

    @cached_property
    def same_network(self) -> Choice:
        """The peer's YOLO26n as one of our bundles."""
        bundle = self.scratch / "yolo26n-imported"
        run(*UAV, "import", self.peers["yolo26n PyTorch"].with_suffix(".onnx"), "--out", bundle)
        return choose("cpu", str(bundle))

    def peer_ap50(self, name: str) -> float:
        kept = self.weights / f"{name}.ap50"
        if not kept.exists():
            kept.write_text(run(*JOB, "ap50", self.peers[name], self.val))
        return float(kept.read_text())

    def our_ap50(self, choice: Choice) -> float:
        out = self.scratch / f"{choice.bundle.name}-report"
        run(*UAV, "eval", self.val, *model_options(choice), "--out", out, "--overwrite")
        return float(json.loads((out / "report.json").read_text())["ap50"])

    def peer_thresholds(self, name: str, images: Sequence[tuple[Path, int]]) -> list[float]:
        """The confidences at which it gives as many boxes as stated for each image."""
        wanted = json.dumps([(str(path), count) for path, count in images])
        return list(json.loads(run(*JOB, "thresholds", self.peers[name], wanted)))

    def scene(self, crowded: bool, size: tuple[int, int]) -> Path:
        """The image with the most objects, as a JPEG; or that image blurred away, with noise."""
        fullest = max(self.data.samples, key=lambda sample: len(sample.truth.objects))
        pixels = cv2.imread(str(fullest.path))
        if not crowded:
            pixels = cv2.resize(pixels, (4, 3), interpolation=cv2.INTER_AREA)
        pixels = cv2.resize(pixels, size)
        if not crowded:
            pixels = cv2.add(pixels, np.random.default_rng(0).integers(0, 8, pixels.shape, "u1"))
        path = self.scratch / f"{'crowded' if crowded else 'empty'}-{size[0]}x{size[1]}.jpg"
        cv2.imwrite(str(path), pixels, [cv2.IMWRITE_JPEG_QUALITY, 85])
        return path


def model_options(choice: Choice) -> list[object]:
    return ["--device", "cpu", "--model", choice.bundle.folder]


def scores_in(choice: Choice, image: Path, confidence: float) -> np.ndarray:
    thresholds = choice.bundle.model.thresholds._replace(confidence=confidence)
    return choice.open().detect(frame_of(cv2.imread(str(image))), thresholds).detections.scores


def confidence_for(choice: Choice, image: Path, boxes: int) -> float:
    return float(scores_in(choice, image, 0.001)[boxes - 1 : boxes + 1].mean())


def boxes_in(choice: Choice, image: Path) -> int:
    return len(scores_in(choice, image, choice.bundle.model.thresholds.confidence))
