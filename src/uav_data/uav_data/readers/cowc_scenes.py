"""COWC-M as it is published: large scenes, and a pickle of car centres."""

import io
import pickle
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from uav_data.dataset import Dataset, Sample
from uav_data.readers.cowc import LABELS
from uav_data.readers.files import child, image_size, read_label_bytes
from uav_data.readers.parts import Parts
from uav_data.readers.stills import refuse_missing
from uav_data.readers.table import Table
from uav_vision.detections import Detections
from uav_vision.errors import UavError
from uav_vision.truth import GroundTruth

PATCH_SIZE = 512
CAR_SIZE = 32


def find(path: Path) -> Parts:
    file = child(path, r"Objects_All\.pickle", r"Objects.*\.pickle") or path
    return {"": partial(_read, file)} if file.suffix.lower() == ".pickle" else {}


class _Record:
    """Stands in for the pickle's own class, which only holds attributes."""


class _NumberType:
    """Stands in for numpy.dtype, whose own unpickling is not safe."""

    def __init__(self, code: str, *_flags: object) -> None:
        self.code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.code = state[1] + self.code  # the byte order


def _number(kind: _NumberType, data: str | bytes) -> float:
    raw = data.encode("latin-1") if isinstance(data, str) else data
    return float(np.frombuffer(raw, str(kind.code))[0])


class _DataUnpickler(pickle._Unpickler):
    """Imports nothing: every name in the file gets a harmless stand-in or is refused.

    It is the Python unpickler, because one damaged byte can make the C one allocate gigabytes.
    """

    def find_class(self, module: str, name: str) -> Any:
        stand_ins = {
            "CarProp": _Record,
            "object": _Record,
            "_reconstructor": lambda *_: _Record(),
            "dtype": _NumberType,
            "scalar": _number,
            "encode": lambda text, _encoding: text,
        }
        if name not in stand_ins:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}, which is refused")
        return stand_ins[name]


def _read_centres(file: Path) -> dict[str, np.ndarray]:
    """Rows of x, y and class for each scene."""
    stream = io.BytesIO(read_label_bytes(file))
    try:
        return {
            f"{region}/{scene}": np.array(
                [(float(car.loc_1), float(car.loc_2), float(car.obj_class)) for car in cars]
            ).reshape(-1, 3)
            for region, scenes in _DataUnpickler(stream, encoding="latin-1").load().items()
            for scene, cars in scenes.items()
        }
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise UavError(f"{file} is not COWC-M's Objects_All.pickle: {error}") from error


def _read(file: Path) -> Dataset:
    folder = child(file.parent, "Organized_Raw_Files") or file.parent
    scenes = _read_centres(file)
    if strays := [scene for scene in scenes if scene[0] == "/" or ".." in scene.split("/")]:
        raise UavError(f"{file} names the scene {strays[0]}, which is outside {folder}")
    images = {scene: folder / f"{scene}.png" for scene in sorted(scenes)}
    refuse_missing([scene for scene in images if not images[scene].is_file()], "image", folder)
    samples: list[Sample] = []
    for scene, image in images.items():
        rows = scenes[scene]
        table = Table(file, rows, range(1, len(rows) + 1), f"{scene}, object")
        classes = table.integers(2, "class", 0, len(LABELS)) - 1
        boxes = np.hstack([rows[:, :2] - CAR_SIZE / 2, rows[:, :2] + CAR_SIZE / 2])
        cars = Detections(boxes, np.ones(len(rows)), classes)
        samples += _patches(scene, image, cars[classes >= 0])
    return Dataset("cowc-m", LABELS, samples)


def _patches(scene: str, image: Path, cars: Detections) -> list[Sample]:
    """Cover the scene. A car belongs where its centre is; its slivers elsewhere are ignored."""
    scene_width, scene_height = image_size(image)
    width, height = size = min(PATCH_SIZE, scene_width), min(PATCH_SIZE, scene_height)
    samples = []
    for top in [*range(0, scene_height - height, height), scene_height - height]:
        for left in [*range(0, scene_width - width, width), scene_width - width]:
            moved = cars.with_boxes(cars.boxes - [left, top, left, top])
            inside = ((moved.centres >= 0) & (moved.centres < size)).all(axis=1)
            touching = ((moved.boxes[:, 2:] > 0) & (moved.boxes[:, :2] < size)).all(axis=1)
            truth = GroundTruth(moved[inside], moved.boxes[touching & ~inside])
            name = f"{scene}.{left}.{top}"
            samples.append(Sample(name, image, width, height, truth, scene, window=(left, top)))
    return samples
