import contextlib
import struct

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_vision.errors import UavError
from uav_vision.frames import decode


def encoded(suffix, width=203, height=101, *options):
    pixels = np.random.RandomState(0).randint(0, 255, (height, width, 3), np.uint8)
    return cv2.imencode(suffix, pixels, options)[1].tobytes()


@pytest.mark.parametrize("progressive", [0, 1])
@pytest.mark.parametrize(
    ("needed", "shape"), [((203, 101), (101, 203)), ((101, 50), (51, 102)), ((20, 10), (13, 26))]
)
def test_a_jpeg_is_decoded_no_larger_than_needed(needed, shape, progressive):
    frame = decode(
        encoded(".jpg", 203, 101, cv2.IMWRITE_JPEG_PROGRESSIVE, progressive), lambda _: needed
    )
    assert (frame.size, frame.pixels.shape[:2]) == ((203, 101), shape)


def test_exif_rotation_is_ignored():
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x0112, 3, 1, 6, 0)
    data = encoded(".jpg")
    data = data[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + data[2:]
    assert cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR).shape == (203, 101, 3)
    assert decode(data).pixels.shape == (101, 203, 3)


def test_a_narrow_16_bit_image_fills_8_bits():
    ramp = np.tile(np.arange(29000, 29200, dtype=np.uint16), (50, 1))
    pixels = decode(cv2.imencode(".png", ramp)[1].tobytes()).bgr()
    assert (pixels.min(), pixels.max(), pixels.shape) == (0, 255, (50, 200, 3))
    assert (np.diff(pixels[0, :, 0].astype(int)) >= 0).all()


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.9])
def test_a_cut_image_is_refused(suffix, share):
    data = encoded(suffix)
    with pytest.raises(UavError, match="cut short"):
        decode(data[: int(len(data) * share)])


@pytest.mark.parametrize("needed", [(203, 101), (101, 50), (20, 10)])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.8])
def test_a_cut_jpeg_with_its_end_marker_is_refused_and_a_grey_one_is_not(needed, share):
    data = encoded(".jpg")
    with pytest.raises(UavError, match="cut short"):
        decode(data[: int(len(data) * share)] + data[-2:], lambda _: needed)
    grey = cv2.imencode(".jpg", np.full((101, 203, 3), 128, np.uint8))[1].tobytes()
    assert (decode(grey, lambda _: needed).pixels == 128).all()


def test_a_huge_size_is_refused_from_the_header():
    data = bytearray(encoded(".png"))
    data[16:24] = struct.pack(">II", 30000, 30000)
    with pytest.raises(UavError, match="over the limit"):
        decode(data)


@given(st.lists(st.tuples(st.integers(2, 150), st.integers(0, 255)), max_size=3))
def test_a_damaged_jpeg_header_gives_an_image_or_our_error(changes):
    data = bytearray(encoded(".jpg", 16, 16))
    for position, value in changes:
        data[position] = value
    with contextlib.suppress(UavError):
        frame = decode(data)
        assert frame.pixels.shape[1::-1] == frame.size


def test_padding_after_a_jpeg_is_harmless():
    assert decode(encoded(".jpg") + bytes(99)).size == (203, 101)
