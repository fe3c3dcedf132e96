"""COCO: one JSON file for each split."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from uav_data.dataset import Dataset
from uav_data.readers.files import child, starts_like
from uav_data.readers.json_file import json_files, read_json, record_table, records
from uav_data.readers.parts import Parts, split_of
from uav_data.readers.stills import check_size, names_of, only_objects, refuse_missing, still
from uav_data.readers.table import group_rows
from uav_vision.detections import Detections
from uav_vision.errors import UavError
from uav_vision.files import natural_key

_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")


def find(path: Path) -> Parts:
    files = json_files(path) if path.is_file() else _label_files(path)
    if not files and split_of(path.name):
        # A folder of one split's images, whose labels are in ../annotations.
        root = path.parent.parent if path.parent.name.lower() == "images" else path.parent
        files = [file for file in _label_files(root) if _part_name(file) == path.name]
    files = [file for file in files if split_of(file.stem)] or files
    if len(files) > 1 and not split_of(files[0].stem):
        names = ", ".join(file.name for file in files)
        raise UavError(f"{path} holds several COCO files ({names}); give the path of one")
    return {_part_name(file): partial(_read, file) for file in files}


def _label_files(folder: Path) -> list[Path]:
    return [
        file
        for file in json_files(folder)
        if not file.name.startswith(_OTHER_TASKS)
        and (
            # By name too, so that a damaged file is reported and not passed over.
            re.search("annotations|instances|coco", file.stem, re.IGNORECASE)
            or split_of(file.stem)
            or starts_like(file, rb'"(images|annotations)"\s*:\s*\[\s*\{')
        )
    ]


def _part_name(file: Path) -> str:
    return file.stem.removeprefix("instances_")


def _read(file: Path) -> Dataset:
    document = read_json(file)
    categories = records(
        file, document, "categories", lambda c: (_id(c["id"]), str(c["name"] or ""))
    )
    categories.sort(key=lambda category: natural_key(category[0]))
    images = records(file, document, "images", _image)
    classes = _indices(file, "category id", [key for key, _ in categories])
    image_indices = _indices(file, "image id", [image[0] for image in images])
    file_names = list(_indices(file, "file name", [image[1] for image in images]))

    def row(entry: Any) -> list[float]:
        if len(entry["bbox"]) != 4:
            raise ValueError("bbox must be [left, top, width, height]; rotated boxes are not read")
        image, category = _id(entry["image_id"]), _id(entry["category_id"])
        if image not in image_indices or category not in classes:
            raise ValueError(f"image_id {image} or category_id {category} is not listed")
        counted = not int(entry.get("iscrowd") or entry.get("ignore") or 0)
        return [*map(float, entry["bbox"]), counted, classes[category], image_indices[image]]

    key = "annotation" if "annotation" in document else "annotations"  # HIT-UAV's is singular
    table = record_table(file, key, records(file, document, key, row), 7)
    objects = Detections(table.sized_boxes(0), table.values[:, 4], table.values[:, 5])
    folder = _image_folder(file, file_names)
    paths = [folder / name for name in file_names]
    refuse_missing([name for name in file_names if not (folder / name).is_file()], "image", folder)
    groups = group_rows(table.values[:, 6], range(len(images)))
    samples = []
    for name, path, rows, image in zip(names_of(paths), paths, groups, images, strict=True):
        samples.append(still(name, path, only_objects(objects[rows])))
        check_size(samples[-1], *image[2:], file)
    samples.sort(key=lambda sample: natural_key(sample.name))
    return Dataset("coco", tuple(name for _, name in categories), samples)


def _id(value: Any) -> str:
    """Exporters mix 7, 7.0 and "7"."""
    return str(value).removesuffix(".0")


def _image(entry: Any) -> tuple[str, str, float, float]:
    name = entry.get("filename") or entry["file_name"]
    width, height = (float(entry.get(side) or 0) for side in ("width", "height"))
    return _id(entry["id"]), name.replace("\\", "/"), width, height


def _indices(file: Path, kind: str, keys: list[str]) -> dict[str, int]:
    indices: dict[str, int] = {}
    for index, key in enumerate(keys):
        if indices.setdefault(key, index) != index:
            raise UavError(f"{file} lists the {kind} {key} twice")
    return indices


def _image_folder(file: Path, names: list[str]) -> Path:
    """The format does not say where images are, so try the usual places."""
    root = file.parent.parent if file.parent.name.lower() == "annotations" else file.parent
    bases = [child(root, "images", "data") or root, root]
    parts = [_part_name(file), split_of(file.stem), ""]
    folders = [base / part for part in parts for base in bases if (base / part).is_dir()]
    probes = names[:: len(names) // 20 + 1]
    return max([*folders, file.parent], key=lambda f: sum((f / n).is_file() for n in probes))
