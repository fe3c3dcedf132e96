"""AU-AIR: one JSON file of frames, each with its boxes and the drone's state."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from uav_data.dataset import Dataset, Sample
from uav_data.readers.files import child, list_images, starts_like
from uav_data.readers.json_file import json_files, read_json, records
from uav_data.readers.parts import Parts
from uav_data.readers.stills import check_size, only_objects, refuse_missing, still
from uav_data.readers.table import Table
from uav_vision.detections import Detections

LICENCE = "CC BY-NC-SA 2.0 (non-commercial)"
_MAX_READING = 1e8
# Our name: the file's key, and what to divide it by for SI units.
_TELEMETRY = {
    "latitude": ("latitude", 1),
    "longitude": ("longtitude", 1),
    "altitude": ("altitude", 1000),
    "velocity_x": ("linear_x", 1),
    "velocity_y": ("linear_y", 1),
    "velocity_z": ("linear_z", 1),
    "roll": ("angle_phi", 1),
    "pitch": ("angle_theta", 1),
    "yaw": ("angle_psi", 1),
}


def find(path: Path) -> Parts:
    files = [file for file in json_files(path) if starts_like(file, rb'"longtitude"')]
    return {file.stem: partial(_read, file) for file in files}


def _read(file: Path) -> Dataset:
    document = read_json(file)
    labels = tuple(records(file, document, "categories", str.strip))
    folder = child(file.parent, "images") or file.parent
    images = {image.name: image for image in list_images(folder)}
    names = records(file, document, "annotations", lambda frame: str(frame["image_name"]))
    refuse_missing([name for name in names if name not in images], "image", folder)
    samples = records(file, document, "annotations", partial(_sample, file, images, len(labels)))
    samples.sort(key=lambda sample: (sample.clip, sample.time))
    return Dataset("au-air", labels, samples, LICENCE)


def _sample(file: Path, images: dict[str, Path], class_count: int, frame: Any) -> Sample:
    image = images[frame["image_name"]]
    keys = ("left", "top", "width", "height", "class")
    rows = np.array([[box[key] for key in keys] for box in frame["bbox"]], float).reshape(-1, 5)
    table = Table(file, rows, range(1, len(rows) + 1), f"{image.name}, box")
    classes = table.integers(4, "class", 0, class_count - 1)
    objects = Detections(table.sized_boxes(0), np.ones(len(rows)), classes)
    # The date and time are the recording's start, and `ms` counts from there.
    clip = "{year}-{month:0>2}-{day:0>2}_{hour:0>2}-{min:0>2}-{sec:0>2}".format(**frame["time"])
    sample = still(image.stem, image, only_objects(objects), clip)
    width = frame.get("image_width", frame.get("image_width:", 0))
    check_size(sample, float(width), float(frame.get("image_height", 0)), file)
    time = float(frame["time"]["ms"]) / 1000
    telemetry = {name: float(frame[key]) / unit for name, (key, unit) in _TELEMETRY.items()}
    if not all(abs(value) < _MAX_READING for value in [time, *telemetry.values()]):
        raise ValueError("the time or telemetry is NaN or absurdly large")
    return replace(sample, time=time, telemetry=telemetry)
