"""Images and videos with their detections drawn in."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from uav_data.results import ImageResult, file_for
from uav_vision.drawing import draw_detections
from uav_vision.errors import UavError
from uav_vision.files import MAKE_ROOM, staged
from uav_vision.frames import Size

Draw = Callable[[ImageResult, np.ndarray], None]


def _drawn(
    result: ImageResult, pixels: np.ndarray, labels: Sequence[str], size: Size
) -> np.ndarray:
    image = cv2.resize(pixels, size)
    scale = np.divide(size * 2, result.size * 2)
    draw_detections(image, result.found.with_boxes(result.found.boxes * scale), labels)
    return image


@contextlib.contextmanager
def annotated_images(folder: Path, labels: Sequence[str]) -> Iterator[Draw]:
    def draw(result: ImageResult, pixels: np.ndarray) -> None:
        image = _drawn(result, pixels, labels, result.size)
        file_for(result, folder, ".jpg").write_bytes(cv2.imencode(".jpg", image)[1].tobytes())

    yield draw


@contextlib.contextmanager
def annotated_video(path: Path, labels: Sequence[str], rate: float) -> Iterator[Draw]:
    """Every frame takes the size of the first."""
    video, size, count = cv2.VideoWriter(), (0, 0), 0
    with staged(path) as draft:

        def draw(result: ImageResult, pixels: np.ndarray) -> None:
            nonlocal size, count
            if not video.isOpened():
                size = (result.size[0] + result.size[0] % 2, result.size[1] + result.size[1] % 2)
                if not video.open(
                    str(draft), cv2.VideoWriter.fourcc(*"mp4v"), round(rate, 2), size
                ):
                    raise UavError(f"OpenCV cannot write the video {path}")
            video.write(_drawn(result, pixels, labels, size))
            count += 1

        try:
            yield draw
        finally:
            video.release()
        if not count:
            raise UavError("no frame was answered, so there is nothing to draw")
        # OpenCV does not report a failed write.
        if cv2.VideoCapture(str(draft), cv2.CAP_FFMPEG).get(cv2.CAP_PROP_FRAME_COUNT) != count:
            raise UavError(f"cannot write all of the video {path.name}; {MAKE_ROOM}")
