"""The one transform between source pixels and a network's input."""

from typing import NamedTuple

import cv2
import numpy as np

from uav_vision.frames import Frame, Size

PADDING_GREY = 114
RESIZE_MODES = ("aspect", "letterbox", "centred", "stretch")


class Letterbox(NamedTuple):
    """A source image, resized to `content` and placed at `corner` on a `canvas`."""

    source: Size
    content: Size
    canvas: Size
    corner: Size = (0, 0)

    def draw(self, frame: Frame, canvas: np.ndarray) -> None:
        """Write the frame into a BGR canvas in place."""
        left, top = self.corner
        right, bottom = left + self.content[0], top + self.content[1]
        window = canvas[top:bottom, left:right]
        if frame.to_bgr is None:
            cv2.resize(frame.pixels, self.content, dst=window)
        elif frame.pixels.shape[:2] == window.shape[:2]:
            cv2.cvtColor(frame.pixels, frame.to_bgr, dst=window)
        else:
            cv2.cvtColor(cv2.resize(frame.pixels, self.content), frame.to_bgr, dst=window)
        canvas[:top] = canvas[bottom:] = PADDING_GREY
        canvas[top:bottom, :left] = canvas[top:bottom, right:] = PADDING_GREY

    def to_source(self, boxes: np.ndarray, reduction: int = 1) -> np.ndarray:
        """Canvas boxes in source pixels, clipped to the image."""
        source = np.array(self.source * 2)
        # A reduced JPEG is rounded up to whole pixels, so it covers a little more than the source.
        covered = -(-source // reduction) * reduction
        return np.clip((boxes - self.corner * 2) * (covered / (self.content * 2)), 0, source)


class InputSpec(NamedTuple):
    """What a network takes: a nominal size, with sides divisible by `multiple`.

    `aspect` keeps the nominal pixel count but follows the image's shape, so that portrait and 4:3
    cameras waste nothing on padding. The other modes keep the nominal size. `centred` pads both
    sides equally, as other libraries do; `aspect` and `letterbox` pad the right or the bottom.
    """

    width: int
    height: int
    multiple: int
    resize: str

    def fit(self, source: Size) -> Letterbox:
        canvas = (self.width, self.height)
        if self.resize == "stretch":
            return Letterbox(source, canvas, canvas)
        if self.resize == "aspect":
            aspect = min(max(source[0] / source[1], 1 / 8), 8)
            width = self._snap((self.width * self.height * aspect) ** 0.5)
            canvas = (width, self._snap(width / aspect))
        scale = min(canvas[0] / source[0], canvas[1] / source[1])
        content = (max(1, round(source[0] * scale)), max(1, round(source[1] * scale)))
        if self.resize == "centred":
            corner = ((canvas[0] - content[0]) // 2, (canvas[1] - content[1]) // 2)
            return Letterbox(source, content, canvas, corner)
        return Letterbox(source, content, canvas)

    def fixed(self, canvas: Size) -> "InputSpec":
        """The same input, held to one of its canvases."""
        resize = "letterbox" if self.resize == "aspect" else self.resize
        return InputSpec(*canvas, self.multiple, resize)

    def _snap(self, side: float) -> int:
        return max(1, round(side / self.multiple)) * self.multiple
