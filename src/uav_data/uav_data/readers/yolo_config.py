"""The files that name a YOLO dataset's classes and splits."""

import reprlib
from pathlib import Path
from typing import Any

import yaml

from uav_data.readers.files import child, matching, read_lines, read_text, starts_like
from uav_data.readers.parts import split_of
from uav_vision.errors import UavError

NAMES_FILE = r"classes\.txt|.+\.names"


def find_config(path: Path) -> Path | None:
    if path.is_file():
        return path if path.suffix.lower() in (".yaml", ".yml") else None
    return child(path, r"data(set)?\.ya?ml") or next(
        (file for file in matching(path, r".+\.ya?ml") if starts_like(file, rb"(?mi)^names\s*:")),
        None,
    )


def split_sources(file: Path) -> dict[str, list[Path]]:
    """The folders and image lists of each split that data.yaml names."""
    config = _read_config(file)
    sources = {}
    for key, value in config.items():
        entries = value if isinstance(value, list) else [value]
        entries = [entry for entry in entries if entry not in ("", "null", "~")]
        if key in ("train", "val", "valid", "validation", "test") and entries:
            root = config.get("path", "")
            if not all(isinstance(entry, str) for entry in (root, *entries)):
                raise UavError(f"{file}: `path` must be a path, and `{key}` one or a list of them")
            sources[key] = [_locate(file, root, entry) for entry in entries]
    return sources


def find_names(*folders: Path) -> tuple[str, ...] | None:
    """Class names from these folders or the dataset root above them."""
    for folder in folders:
        if config := find_config(folder):
            return config_names(config)
        if file := child(folder, NAMES_FILE):
            return tuple(read_lines(file))
    inner = [f for f in folders if split_of(f.name) or f.name.lower() in ("images", "labels")]
    return find_names(*(folder.parent for folder in inner)) if inner else None


def config_names(file: Path) -> tuple[str, ...]:
    config = _read_config(file)
    names = config.get("names")
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise UavError(f"{file}: `names` must be a list, or map 0, 1, 2 and so on to names")
    if config.get("nc", str(len(names))) != str(len(names)):
        stated = reprlib.repr(config["nc"]).strip("'")  # aliases can make a value vast
        raise UavError(f"{file}: `nc` is {stated}, but there are {len(names)} names")
    return tuple(names)


def _read_config(file: Path) -> dict[str, Any]:
    try:
        # This loader builds only text, lists and mappings, so a class called "no" keeps its name.
        config = yaml.load(read_text(file), yaml.BaseLoader)
    except (yaml.YAMLError, OverflowError, RecursionError, ValueError) as error:
        raise UavError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(config, dict):
        raise UavError(f"{file} is not a YOLO data file, with `train`, `val` and `names`")
    return {key.lower(): value for key, value in config.items()}


def _locate(file: Path, root: str, entry: str) -> Path:
    """`path` often names another machine's folder, and Roboflow writes a needless ../."""
    root, entry = root.replace("\\", "/"), entry.replace("\\", "/")
    folder = file.parent
    places = [folder / root / entry, folder / entry.removeprefix("../"), folder / entry]
    return next((place for place in places if place.exists()), places[0])
