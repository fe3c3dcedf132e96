"""Frames from a video or a folder of images, paced as a camera would give them."""

import time
from pathlib import Path
from typing import Any, Callable, Iterator, List, Optional

import cv2

from uav_camera.live import Capture
from uav_camera.sources import Kind, Source
from uav_vision.errors import UavError
from uav_vision.files import natural_key
from uav_vision.frames import IMAGE_SUFFIXES, Frame, decode, frame_of

_FALLBACK_RATE = 10.0


def recorded_frames(
    source: Source, rate: float, sleep: Callable[[float], Any], warn: Callable[[str], Any]
) -> Iterator[Optional[Capture]]:
    """Gives None for a damaged image. With no `rate`, a video keeps its own."""
    path = Path(source.address)
    if source.kind is Kind.VIDEO:
        video = cv2.VideoCapture(source.address, cv2.CAP_FFMPEG)
        video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)  # a calibration is of the stored pixel grid
        frames, rate = _video_frames(video), rate or video.get(cv2.CAP_PROP_FPS)
    else:
        frames = (_still(file, warn) for file in _image_files(path))
    period = 1 / (rate if rate > 0 else _FALLBACK_RATE)
    due, any_decoded = time.monotonic(), False
    for frame in frames:
        due = max(due + period, time.monotonic())  # a slow decoder slows the playback
        sleep(due - time.monotonic())
        any_decoded = any_decoded or frame is not None
        yield None if frame is None else Capture(frame, due)
    if not any_decoded:
        raise UavError(f"{source.name} holds no video or image that can be decoded")


def _video_frames(video: cv2.VideoCapture) -> Iterator[Optional[Frame]]:
    while True:
        found, pixels = video.read()
        if not found:
            return
        yield frame_of(pixels)


def _image_files(path: Path) -> List[Path]:
    files = path.glob("[!.]*") if path.is_dir() else [path]
    return sorted(
        (file for file in files if file.suffix.lower() in IMAGE_SUFFIXES),
        key=lambda file: natural_key(file.name),
    )


def _still(file: Path, warn: Callable[[str], Any]) -> Optional[Frame]:
    try:
        return decode(file.read_bytes())
    except (OSError, UavError) as error:
        warn(f"skipped {file}: {error}")
        return None
