"""Read a dataset in its native layout, which is recognised from its files."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NoReturn

from uav_data.dataset import Dataset
from uav_data.readers import (
    au_air,
    coco,
    cowc,
    cowc_scenes,
    hit_uav,
    stanford,
    uavdt,
    vaid,
    visdrone,
    voc,
    yolo,
)
from uav_data.readers.files import list_images, matching, subfolders
from uav_data.readers.parts import Parts, merge, split_of
from uav_data.readers.stills import names_of, still
from uav_data.readers.video import VIDEO_SUFFIXES, read_video
from uav_vision.errors import UavError

__all__ = ["find_parts", "list_images", "read_dataset", "read_footage", "read_parts"]

# Tried in order, so a layout comes before any more general one that it resembles.
LAYOUTS: dict[str, Callable[[Path], Parts]] = {
    "VisDrone DET and MOT": visdrone.find,
    "UAVDT": uavdt.find,
    "Stanford Drone": stanford.find,
    "AU-AIR": au_air.find,
    "HIT-UAV": hit_uav.find,
    "COWC-M scenes": cowc_scenes.find,
    "COWC-M patches": cowc.find,
    "YOLO with data.yaml": yolo.find_configured,
    "COCO": coco.find,
    "Pascal VOC and VAID": voc.find,
    "YOLO": yolo.find,
}
# Datasets that are published in a general layout, and known by what is in it.
DIALECTS: tuple[Callable[[Dataset], Dataset | None], ...] = (hit_uav.refine, vaid.refine)

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:  # such as a name in a label file that is too long for a path
        raise UavError(f"cannot read {path}: {error!s:.300}") from error
    except MemoryError:
        raise UavError(f"the labels of {path} do not fit in memory; divide them") from None


def read_dataset(path: Path, split: str | None = None) -> Dataset:
    """Read everything under `path`, or the dataset's own "train", "val" or "test" split."""
    parts = find_parts(path)
    if split is None:
        return read_parts(path, parts)
    chosen = {name: read for name, read in parts.items() if split in (name, split_of(name))}
    if not chosen:
        has = ", ".join(dict.fromkeys(filter(None, map(split_of, parts)))) or "no splits"
        raise UavError(f"{path} has no {split} split; it has {has}")
    return read_parts(path, chosen)


def read_footage(path: Path) -> Dataset:
    """Read a dataset; or else an image, a folder of images or a video, without labels."""
    if parts := _known_parts(path):
        return read_parts(path, parts)
    if path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES:
        return Dataset("video", (), read_video(path, path.stem))
    images = list_images(_unwrapped(path))
    if not images:
        raise UavError(f"{path} is not an image, a folder of images, a video or {_supported()}")
    names = names_of(images)
    return Dataset("images", (), [still(*pair, None) for pair in zip(names, images, strict=True)])


def find_parts(path: Path) -> Parts:
    """The parts of the dataset at `path`, not yet read."""
    return _known_parts(path) or _refuse_layout(path)


def read_parts(path: Path, parts: Parts) -> Dataset:
    with _reading(path):
        dataset = merge({name: _refined(read()) for name, read in parts.items()})
    if not dataset.samples:
        raise UavError(f"{path} has no images")
    labels = tuple(" ".join(label.split()) for label in dataset.labels)
    if not all(label and label.isprintable() for label in labels):
        raise UavError(f"{path} has an empty or unprintable class name among {labels}")
    return replace(dataset, labels=labels)


def _known_parts(path: Path) -> Parts:
    with _reading(path):
        if not path.exists():
            raise UavError(f"{path} does not exist")
        return _recognise(Path(os.path.abspath(path)))


def _unwrapped(path: Path) -> Path:
    """Look through the lone folder that unpacking an archive leaves."""
    inner = subfolders(path)
    return _unwrapped(inner[0]) if len(inner) == 1 and inner == matching(path, ".+") else path


def _recognise(path: Path) -> Parts:
    parts = next(filter(None, (find(path) for find in LAYOUTS.values())), {})
    if len(parts) == 1 and not split_of(next(iter(parts))):
        folder = path if path.is_dir() else path.parent
        return {folder.name: next(iter(parts.values()))}
    if "train" in parts and "val" in parts:
        parts.pop("trainval", None)
    parts = parts or _split_folders(path)
    if not parts and (inner := subfolders(path)) and _unwrapped(path) != path:
        return _recognise(inner[0])
    return parts


def _split_folders(path: Path) -> Parts:
    """A root whose folders, such as train/ and val/, are each a dataset."""
    found = {folder: _recognise(folder) for folder in subfolders(path) if split_of(folder.name)}
    if not any(found.values()):
        return {}
    parts: Parts = {}
    for folder, inner in found.items():
        if inner:
            parts[folder.name] = partial(read_parts, folder, inner)
        elif split_of(folder.name) == "test":
            _log.warning("%s has no labels in a known layout, and is left out", folder)
        else:
            parts[folder.name] = partial(_refuse_layout, folder)
    return parts


def _refined(dataset: Dataset) -> Dataset:
    if not dataset.samples:
        return dataset
    return next(filter(None, (refine(dataset) for refine in DIALECTS)), dataset)


def _supported() -> str:
    return f"a dataset in a known layout ({'; '.join(LAYOUTS)})"


def _refuse_layout(path: Path) -> NoReturn:
    raise UavError(f"{path} is not {_supported()}; docs/datasets.md shows the files of each")
