"""Pascal VOC: one XML file for each image, and lists of the splits in ImageSets."""

import logging
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from uav_data.dataset import Dataset
from uav_data.readers.files import (
    IMAGE_SUFFIXES,
    by_stem,
    child,
    list_images,
    read_label_bytes,
    read_lines,
    with_suffix,
)
from uav_data.readers.parts import Parts
from uav_data.readers.stills import (
    check_size,
    clip_of,
    only_objects,
    refuse_missing,
    some_of,
    still,
)
from uav_data.readers.table import Table
from uav_vision.detections import Detections
from uav_vision.errors import UavError
from uav_vision.files import natural_key

_log = logging.getLogger(__name__)


class _Annotation(NamedTuple):
    file: Path
    source_folder: str
    size: tuple[float, float]
    names: list[str]
    boxes: np.ndarray
    counted: np.ndarray


def find(path: Path) -> Parts:
    image_folder = child(path, "JPEGImages", "images") or path
    files = by_stem(child(path, "annotations", "labels"), [".xml"])
    if not files:
        files = by_stem(image_folder, [".xml"])
        if not files or not any(image.stem.lower() in files for image in list_images(image_folder)):
            return {}
    images = by_stem(image_folder, IMAGE_SUFFIXES)
    lists = child(path, "ImageSets")
    splits = {
        file.stem.lower(): list(dict.fromkeys(map(_listed_stem, read_lines(file))))
        for file in with_suffix(child(lists, "Main") or lists, [".txt"])
        if file.stem.lower() in ("train", "val", "trainval", "test")
    }
    listed = {stem for stems in splits.values() for stem in stems}
    splits[""] = [stem for stem in {**images, **files} if stem not in listed]
    # Every file is parsed for any split, so that all splits have the same labels.
    parse_all = cache(lambda: {stem: _parse(file) for stem, file in files.items()})
    return {
        name: partial(_read, parse_all, image_folder, images, stems)
        for name, stems in splits.items()
        if stems
    }


def _listed_stem(line: str) -> str:
    entry = Path(line.lower().replace("\\", "/"))
    return entry.stem if entry.suffix in IMAGE_SUFFIXES else entry.name


def _read(
    parse_all: Callable[[], dict[str, _Annotation]],
    image_folder: Path,
    images: dict[str, Path],
    stems: list[str],
) -> Dataset:
    annotations = parse_all()
    refuse_missing([stem for stem in stems if stem not in images], "image", image_folder)
    if unlabelled := [images[stem].name for stem in stems if stem not in annotations]:
        _log.warning("%s: no XML for %s; read as unlabelled", image_folder, some_of(unlabelled))
    spellings = {name for annotation in annotations.values() for name in annotation.names}
    labels = {name.lower(): name for name in sorted(spellings, key=natural_key)}
    indices = {name: index for index, name in enumerate(labels)}
    samples = []
    for stem in sorted(stems, key=natural_key):
        image, annotation = images[stem], annotations.get(stem)
        if annotation is None:
            samples.append(still(image.stem, image, None))
            continue
        classes = [indices[name.lower()] for name in annotation.names]
        truth = only_objects(Detections(annotation.boxes, annotation.counted, classes))
        # Where a name is only a number, <folder> may still tell the recording, as in VAID.
        clip = clip_of(image.stem) or annotation.source_folder
        samples.append(still(image.stem, image, truth, clip))
        check_size(samples[-1], *annotation.size, annotation.file)
    return Dataset("voc", tuple(labels.values()), samples)


def _parse(file: Path) -> _Annotation:
    root, lines = _read_xml(file)
    if root.tag != "annotation":
        raise UavError(f"{file} is not Pascal VOC: it starts with <{root.tag}>, not <annotation>")

    def number(parent: Element, tag: str, default: str = "") -> float:
        text = parent.findtext(tag, "").strip() or default
        try:
            return float({"true": "1", "false": "0"}.get(text.lower(), text))
        except ValueError:
            problem = (
                f"is {text!r}, not a number with a point for decimals" if text else "is missing"
            )
            raise UavError(f"{file}, line {lines[parent]}: <{tag}> {problem}") from None

    objects = root.findall("object")
    tags = [f"bndbox/{side}" for side in ("xmin", "ymin", "xmax", "ymax")]
    rows = [[*(number(o, tag) for tag in tags), number(o, "difficult", "0")] for o in objects]
    table = Table(file, np.reshape(rows, (-1, 5)), [lines[element] for element in objects])
    names = [element.findtext("name", "").strip() for element in objects]
    table.refuse(np.array([not name for name in names]), "the object has no <name>")
    size = number(root, "size/width", "0"), number(root, "size/height", "0")
    folder = root.findtext("folder", "").strip()
    return _Annotation(file, folder, size, names, table.corner_boxes(0), table.values[:, 4] == 0)


def _read_xml(file: Path) -> tuple[Element, dict[Element, int]]:
    """The tree with lower-case tags, and each element's line, which ElementTree alone forgets."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    lines: dict[Element, int] = {}

    def start(tag: str, _attributes: object) -> None:
        lines[builder.start(tag.lower(), {})] = parser.CurrentLineNumber

    def refuse_entity(*_declaration: object) -> None:
        raise UavError(f"{file} declares an XML entity, which can expand without limit; remove it")

    parser.EntityDeclHandler = refuse_entity
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: builder.end(tag.lower())
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(read_label_bytes(file), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise UavError(f"{file} is not valid XML: {error}") from error
    return builder.close(), lines
