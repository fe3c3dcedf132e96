"""The YAML file that ROS's camera_calibration writes."""

import os
import re
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np
import yaml

from uav_vision.errors import UavError
from uav_vision.frames import Size
from uav_vision.locating.lens import rescaling

_COEFFICIENTS = {"plumb_bob": (4, 5), "rational_polynomial": (8,), "equidistant": (4,)}


class Calibration(NamedTuple):
    """The fields of sensor_msgs/CameraInfo."""

    size: Size
    model: str
    d: np.ndarray
    k: np.ndarray
    r: np.ndarray
    p: np.ndarray

    def resized(self, size: Size) -> "Calibration":
        """For the same view in another number of pixels."""
        scale = rescaling(self.size, size)
        return self._replace(size=size, k=scale @ self.k, p=scale @ self.p)


def read_calibration(location: str) -> Calibration:
    """From a path or a file:// URL."""
    path = Path(os.path.expanduser(re.sub("^file://", "", location)))
    try:
        # OpenCV's first line is no YAML. BaseLoader passes over its tags, and leaves numbers as
        # text, where the other loaders would take some (1e-05) for text and some for numbers.
        text = re.sub(rb"%YAML:.*", b"", path.read_bytes(), count=1)
        content = yaml.load(text, yaml.BaseLoader)
        if not isinstance(content, dict):
            raise UavError("it is not a YAML file from camera_calibration")
        return _parse({key.strip().lower(): value for key, value in content.items()})
    except (OSError, UavError, yaml.YAMLError) as error:
        raise UavError(f"cannot use the calibration {path}: {error}") from error


def _parse(content: Mapping[str, Any]) -> Calibration:
    width, height = (_numbers(content, key, [1])[0] for key in ("image_width", "image_height"))
    if min(width, height) < 1 or width % 1 or height % 1:
        raise UavError("image_width and image_height must be whole numbers above 0")
    k = _numbers(content, "camera_matrix", [9]).reshape(3, 3)
    if min(k[0, 0], k[1, 1]) <= 0 or k[2].tolist() != [0, 0, 1]:
        raise UavError("camera_matrix is not of the form [fx, 0, cx, 0, fy, cy, 0, 0, 1]")
    model = str(content.get("distortion_model", "plumb_bob")).strip().lower()
    if model not in _COEFFICIENTS:
        raise UavError(f"distortion_model must be one of {', '.join(_COEFFICIENTS)}, not {model!r}")
    d = _numbers(content, "distortion_coefficients", _COEFFICIENTS[model])
    unrectified = {"rectification_matrix": np.eye(3), "projection_matrix": k @ np.eye(3, 4)}
    r, p = (
        _numbers(content, key, [default.size]).reshape(default.shape) if key in content else default
        for key, default in unrectified.items()
    )
    d = np.append(d, np.zeros(max(_COEFFICIENTS[model]) - len(d)))
    return Calibration((int(width), int(height)), model, d, k, r, p)


def _numbers(content: Mapping[str, Any], key: str, counts: Sequence[int]) -> np.ndarray:
    if key not in content:
        raise UavError(f"it has no {key}")
    entry = content[key]
    try:
        values = np.array(entry["data"] if isinstance(entry, dict) else entry, float).ravel()
    except (KeyError, TypeError, ValueError):
        raise UavError(f"{key} holds something other than numbers (or lacks `data`)") from None
    if len(values) not in counts or not np.isfinite(values).all():
        wanted = " or ".join(map(str, counts))
        raise UavError(f"{key} needs {wanted} finite numbers, not {values.tolist()}")
    return values
