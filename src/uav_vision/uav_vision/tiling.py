"""The overlapping tiles that cover an image too large for one pass of the network."""

import math
from typing import NamedTuple

import numpy as np

from uav_vision.errors import UavError
from uav_vision.frames import Size

MAX_TILES = 1000
MIN_TILE_SIZE, MAX_TILE_SIZE = 64, 65535
MIN_OVERLAP, MAX_OVERLAP = 0.05, 0.5
# For the node's parameters, the launch arguments and the commands' options.
DESCRIPTIONS = {
    "tile": "Detect in overlapping tiles as well as in the whole frame",
    "tile_size": "A tile's longer side in source pixels, or 0 for that of the network's input",
    "tile_overlap": "The least share of a tile's width and height that its neighbour also sees",
}


class Tiling(NamedTuple):
    """A tile has the shape of the canvas that the whole frame gets, so one engine serves both."""

    tile: bool = False
    tile_size: int = 0
    tile_overlap: float = 0.2

    def checked(self) -> "Tiling":
        if self.tile_size and not MIN_TILE_SIZE <= self.tile_size <= MAX_TILE_SIZE:
            raise UavError(
                f"tile_size must be 0, or from {MIN_TILE_SIZE} to {MAX_TILE_SIZE} pixels, "
                f"not {self.tile_size}"
            )
        if not MIN_OVERLAP <= self.tile_overlap <= MAX_OVERLAP:
            raise UavError(
                f"tile_overlap must be from {MIN_OVERLAP} to {MAX_OVERLAP}, not {self.tile_overlap}"
            )
        if not self.tile and self != UNTILED:
            raise UavError("tile_size and tile_overlap do nothing alone: turn on `tile` as well")
        return self

    def scale(self, canvas: Size) -> float:
        """Source pixels to one pixel of the canvas, in a tile."""
        return self.tile_size / max(canvas) if self.tile_size else 1.0

    def windows(self, source: Size, canvas: Size, reduction: int = 1) -> np.ndarray:
        """Tiles of one size as boxes, row by row, in the pixels of a frame of that `reduction`.

        There are none when tiling is off, or the image fits in one.
        """
        tile = [math.ceil(round(side * self.scale(canvas), 3)) for side in canvas]
        if not self.tile or (source[0] <= tile[0] and source[1] <= tile[1]):
            return np.empty((0, 4), int)
        lengths = -(-np.array(source) // reduction)
        sides = np.minimum(-(-np.array(tile) // reduction), lengths)
        steps = np.maximum(sides - np.ceil(sides * self.tile_overlap).astype(int), 1)
        counts = 1 - (sides - lengths) // steps
        if counts.prod() > MAX_TILES:
            raise UavError(
                f"a {source[0]}x{source[1]} image needs {counts.prod():,} tiles, over the limit of "
                f"{MAX_TILES:,}: raise tile_size, or lower tile_overlap"
            )
        starts = (
            np.arange(count) * spare // max(count - 1, 1)
            for count, spare in zip(counts, lengths - sides)
        )
        corners = np.stack(np.meshgrid(*starts), axis=-1).reshape(-1, 2)
        return np.hstack([corners, corners + sides])


UNTILED = Tiling()
