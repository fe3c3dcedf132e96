from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_camera.calibration import read_calibration
from uav_vision.errors import UavError

FILE = Path(__file__).with_name("calibration.yaml")
TEXT = FILE.read_text()
K = np.array([[500.5, 0, 319.5], [0, 501.25, 239.5], [0, 0, 1]])
D = np.array([-0.25, 0.07, 1e-5, -0.0002, 0])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_as_editors_save_it(tmp_path, encoding, newline):
    (tmp_path / "a.yaml").write_text(TEXT, encoding, newline=newline)
    found = read_calibration(f"file://{tmp_path}/a.yaml")
    assert found[:2] == ((640, 480), "plumb_bob")
    np.testing.assert_equal((found.k, found.d, found.r, found.p[0, 0]), (K, D, np.eye(3), 450))


def test_as_opencv_saves_it(tmp_path):
    storage = cv2.FileStorage(str(tmp_path / "a.yaml"), cv2.FILE_STORAGE_WRITE)
    entries = {"image_width": 640, "image_height": 480, "camera_matrix": K}
    for key, value in {**entries, "distortion_coefficients": D[:4, None]}.items():
        storage.write(key, value)
    storage.release()
    # OpenCV 4's first line, after a visit to Notepad.
    body = (tmp_path / "a.yaml").read_text().partition("\n")[2]
    (tmp_path / "b.yaml").write_text(f"%YAML:1.0\n{body}", "utf-8-sig", newline="\r\n")
    for name in ("a.yaml", "b.yaml"):
        found = read_calibration(str(tmp_path / name))
        np.testing.assert_equal((found.k, found.d, found.p[:, :3]), (K, D, K))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (TEXT, "", "not a YAML file"),
        ("image_width", "width", "no image_width"),
        ("640", "0", "above 0"),
        ("500.5", "0", "camera_matrix"),
        ("500.5", "500,5", "needs 9"),
        ("500.5", "nan", "finite"),
        ("500.5", "fx", "other than numbers"),
        ("plumb_bob", "equidistant", "needs 4"),
        ("plumb_bob", "fov", "distortion_model"),
        ("  rows", "\trows", "line 5"),
    ],
)
def test_damage_is_named(tmp_path, old, new, cause):
    (tmp_path / "a.yaml").write_text(TEXT.replace(old, new))
    with pytest.raises(UavError, match=cause):
        read_calibration(str(tmp_path / "a.yaml"))


@given(st.integers(1, 1000), st.floats(-1, 1), st.floats(-1, 1))
def test_a_ray_keeps_its_place_in_a_resized_image(unit, x, y):
    original = read_calibration(str(FILE))
    resized = original.resized((4 * unit, 3 * unit))
    before, after = (((c.k @ [x, y, 1])[:2] + 0.5) / c.size for c in (original, resized))
    assert after == pytest.approx(before, abs=1e-9)


def test_another_shape_is_refused():
    with pytest.raises(UavError, match=r"640x480.*1280x720"):
        read_calibration(str(FILE)).resized((1280, 720))
