"""Find files whatever their letter case, and read them with errors that a user can act on."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from PIL import Image

from uav_vision.errors import UavError
from uav_vision.files import natural_key
from uav_vision.frames import IMAGE_SUFFIXES

MAX_LABEL_MIB = 128
# One COCO file holds a whole dataset. XML and YAML grow manyfold in memory.
_MAX_MIB_BY_SUFFIX = {".json": 512, ".xml": 16, ".yaml": 1, ".yml": 1}
COMMENT = re.compile(r"#+(\s|$)")  # but not a spreadsheet's #VALUE!
_ORIENTATION_TAG = 274

# Pillow only reads headers here. Its own limit would refuse aerial scenes; this one is OpenCV's.
Image.MAX_IMAGE_PIXELS = 2**30


def matching(folder: Path | None, pattern: str) -> list[Path]:
    """The visible entries whose whole name matches a regular expression, in natural order."""
    if folder is None or not folder.is_dir():
        return []
    try:
        names = [name for name in os.listdir(folder) if not name.startswith((".", "__MACOSX"))]
    except OSError as error:
        raise UavError(f"cannot list {folder}: {error.strerror}") from error
    found = filter(re.compile(pattern, re.IGNORECASE).fullmatch, names)
    return [folder / name for name in sorted(found, key=natural_key)]


def child(folder: Path | None, *patterns: str) -> Path | None:
    """The entry that matches the earliest of the patterns."""
    return next((path for pattern in patterns for path in matching(folder, pattern)), None)


def subfolders(folder: Path | None) -> list[Path]:
    return [path for path in matching(folder, ".+") if path.is_dir()]


def with_suffix(folder: Path | None, suffixes: Collection[str]) -> list[Path]:
    return matching(folder, f".+({'|'.join(map(re.escape, suffixes))})")


def by_stem(folder: Path | None, suffixes: Collection[str]) -> dict[str, Path]:
    """Files by their lower-case stem, which is how labels are paired with images."""
    found: dict[str, Path] = {}
    for path in with_suffix(folder, suffixes):
        first = found.setdefault(path.stem.lower(), path)
        if first != path:
            raise UavError(f"{first} and {path.name} share a name; rename or remove one")
    return found


def list_images(path: Path) -> list[Path]:
    """The image at `path`, or the images directly in that folder, in natural order."""
    if path.is_file():
        return [path] if path.suffix.lower() in IMAGE_SUFFIXES else []
    return with_suffix(path, IMAGE_SUFFIXES)


def read_bytes(path: Path, count: int = -1) -> bytes:
    try:
        if path.exists() and not path.is_file():  # a pipe or a device would never end
            raise UavError(f"{path} is not an ordinary file")
        with path.open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise UavError(f"cannot read {path}: {error.strerror}") from error


def starts_like(file: Path, pattern: bytes) -> bool:
    """Whether the pattern is near the start, which tells layouts apart without parsing."""
    # Without BOMs and UTF-16's zeros, so that such a file reaches its reader.
    start = read_bytes(file, 65536).translate(None, b"\0\xef\xbb\xbf\xfe\xff")
    return re.search(pattern, start) is not None


def read_label_bytes(path: Path) -> bytes:
    limit = _MAX_MIB_BY_SUFFIX.get(path.suffix.lower(), MAX_LABEL_MIB)
    if path.is_file() and path.stat().st_size > limit << 20:
        raise UavError(f"{path} is over the limit of {limit} MiB for a label file; divide it")
    return read_bytes(path)


def read_text(path: Path) -> str:
    try:
        return read_label_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UavError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def read_lines(path: Path) -> list[str]:
    """The lines of a list of names, without empty ones, comments or a spreadsheet's marks."""
    lines = (line.strip(' \t,;"') for line in read_text(path).splitlines())
    return [line.strip() for line in lines if line.strip() and not COMMENT.match(line)]


def image_size(path: Path) -> tuple[int, int]:
    """Width and height of the stored pixel grid, from the header."""
    try:
        with Image.open(path) as image:
            if image.format == "TIFF" and image.getexif().get(_ORIENTATION_TAG, 1) > 1:
                # OpenCV turns a TIFF whatever it is told, which would move pixels off their labels.
                raise UavError(f"{path} is a TIFF with an orientation tag; save it without one")
            return image.size
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise UavError(f"cannot read the image {path}: {error}") from error
