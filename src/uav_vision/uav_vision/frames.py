"""Camera frames, and decoding of compressed ones at no more than the size needed."""

import re
import struct
from typing import Any, Callable, NamedTuple, Optional, Tuple

import cv2
import numpy as np

from uav_vision.errors import UavError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
MAX_PIXELS = 150_000_000
Size = Tuple[int, int]  # width, height

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_JPEG_END = b"\xff\xd9"
_JPEG_CUT = "the JPEG is cut short or damaged"
_JPEG_BLOCK, _JPEG_FILLER = 8, 128
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_REDUCTIONS = (
    (8, cv2.IMREAD_REDUCED_COLOR_8),
    (4, cv2.IMREAD_REDUCED_COLOR_4),
    (2, cv2.IMREAD_REDUCED_COLOR_2),
)
_STRETCH_PERCENTILES = (0.05, 99.95)
_STRETCH_SAMPLES = 100_000


class Frame(NamedTuple):
    """An 8-bit image, and the size of the source that it stands for.

    `to_bgr` is an OpenCV colour conversion that is still due: it is cheaper after shrinking.
    Each element of `pixels` covers `reduction` source pixels each way.
    """

    pixels: np.ndarray
    size: Size
    to_bgr: Optional[int] = None
    reduction: int = 1

    def bgr(self) -> np.ndarray:
        return self.pixels if self.to_bgr is None else cv2.cvtColor(self.pixels, self.to_bgr)


def frame_of(pixels: np.ndarray, to_bgr: Optional[int] = None) -> Frame:
    """Wrap a BGR or grey image (or any other, given `to_bgr`) without copying 8-bit pixels."""
    if pixels.dtype != np.uint8:
        pixels = stretch(pixels)
    if pixels.ndim == 2:
        to_bgr = cv2.COLOR_GRAY2BGR
    return Frame(pixels, (pixels.shape[1], pixels.shape[0]), to_bgr)


def stretch(pixels: np.ndarray) -> np.ndarray:
    """Spread a deep image over 8 bits: a thermal camera uses a sliver of its 16-bit range."""
    step = max(1, int((pixels.size / _STRETCH_SAMPLES) ** 0.5))
    sample = pixels[::step, ::step]
    sample = sample[np.isfinite(sample)]
    low, high = np.percentile(sample, _STRETCH_PERCENTILES) if sample.size else (0, 0)
    gain = 255 / (high - low) if high > low else 0.0
    return cv2.addWeighted(pixels, gain, pixels, 0, -low * gain, dtype=cv2.CV_8U)


def check_size(size: Size) -> None:
    if not 0 < size[0] * size[1] <= MAX_PIXELS:
        raise UavError(
            f"an image of {size[0]}x{size[1]} is empty or over the limit of {MAX_PIXELS:,} pixels"
        )


def decode(data: Any, needed: Optional[Callable[[Size], Size]] = None) -> Frame:
    """Decode a compressed image by its content, on its stored pixel grid (EXIF is ignored).

    `needed` maps the source size to the smallest useful one; a JPEG decodes faster towards it.
    """
    view = memoryview(data)
    if view[:2] == b"\xff\xd8":
        return _decode_jpeg(view, needed)
    if view[:8] == _PNG_SIGNATURE and len(view) >= 24:
        check_size(struct.unpack_from(">II", view, 16))
    frame = frame_of(_imdecode(view, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH))
    check_size(frame.size)
    return frame


def _decode_jpeg(view: memoryview, needed: Optional[Callable[[Size], Size]]) -> Frame:
    width, height = size = _jpeg_size(view)
    check_size(size)
    if width * height > _JPEG_BLOCK**2 * 8 * len(view):  # each block takes at least a bit
        raise UavError(_JPEG_CUT)
    least_width, least_height = needed(size) if needed else size
    fitting = (
        (n, flag)
        for n, flag in _JPEG_REDUCTIONS
        if width >= least_width * n and height >= least_height * n
    )
    reduction, flag = next(fitting, (1, cv2.IMREAD_COLOR))
    pixels = _imdecode(view, flag)
    if _ends_in_filler(pixels, _JPEG_BLOCK // reduction) and _wants_more(view, flag, pixels):
        raise UavError(_JPEG_CUT)
    return Frame(pixels, size, reduction=reduction)


def _ends_in_filler(pixels: np.ndarray, block: int) -> bool:
    """Where the data runs out before the end marker, libjpeg fills the rest with grey."""
    top, left = ((side - 1) // block * block for side in pixels.shape[:2])
    return bool((pixels[top:, left:] == _JPEG_FILLER).all())


def _wants_more(view: memoryview, flag: int, pixels: np.ndarray) -> bool:
    """A picture that really ends in that grey is the same with more data before its end marker."""
    longer = bytes(view).rpartition(_JPEG_END)[0] + bytes(range(1, 255)) + _JPEG_END
    return not np.array_equal(_imdecode(memoryview(longer), flag), pixels)


def _jpeg_size(view: memoryview) -> Size:
    position = 2
    while position + 9 <= len(view):
        marker = view[position + 1]
        if view[position] != 0xFF or marker in (0x00, 0xFF):  # filler between segments
            position += 1
        elif marker in _JPEG_FRAME_MARKERS:
            height, width = struct.unpack_from(">HH", view, position + 5)
            # OpenCV 4.5 would fill the rest of a cut image with grey, and say nothing.
            if view[-2:] != _JPEG_END and not re.compile(_JPEG_END).search(view, position):
                break
            return width, height
        else:
            position += 2 + struct.unpack_from(">H", view, position + 2)[0]
    raise UavError(_JPEG_CUT)


def _imdecode(view: memoryview, flags: int) -> np.ndarray:
    try:
        pixels = cv2.imdecode(np.frombuffer(view, np.uint8), flags | cv2.IMREAD_IGNORE_ORIENTATION)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise UavError(f"cannot decode these {len(view)} bytes: cut short, damaged or not an image")
    return pixels
