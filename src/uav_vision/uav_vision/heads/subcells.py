"""SwiftCentre's head: each cell of the map speaks for a square of smaller cells."""

from typing import Any, List, Mapping, Sequence, Tuple

import numpy as np

from uav_vision import nms
from uav_vision.detections import Detections
from uav_vision.frames import Size
from uav_vision.heads.base import Head, logit, sigmoid, softmax
from uav_vision.heads.yolo import MAX_LOG_SIZE

BOX_FIELDS = 5  # before the classes


class SubcellsHead(Head):
    """One map. For each of a cell's `split` x `split` subcells, row by row, it holds the logit of
    an object, its centre's offset, the logarithm of its size, both in subcells, and class logits.
    """

    def __init__(self, settings: Mapping[str, Any], class_count: int) -> None:
        self._stride, self._split = int(settings["stride"]), int(settings["split"])
        self._fields = BOX_FIELDS + class_count

    def output_shapes(self, canvas: Size) -> List[Tuple[int, ...]]:
        channels = self._split**2 * self._fields
        return [(channels, canvas[1] // self._stride, canvas[0] // self._stride)]

    def candidates(self, outputs: Sequence[np.ndarray], confidence: float) -> Detections:
        _, rows, columns = outputs[0].shape
        split = self._split
        maps = outputs[0].reshape(split, split, self._fields, rows, columns)
        found = np.flatnonzero(maps[:, :, 0] >= logit(confidence))
        down, across, row, column = np.unravel_index(found, (split, split, rows, columns))
        raw = maps[down, across, :, row, column].astype(np.float64)
        centres = raw[:, 1:3] + np.stack([column * split + across, row * split + down], 1) + 0.5
        halves = np.exp(np.minimum(raw[:, 3:5], MAX_LOG_SIZE)) / 2
        boxes = np.hstack([centres - halves, centres + halves]) * (self._stride / split)
        scores = softmax(raw[:, BOX_FIELDS:]) * sigmoid(raw[:, :1])
        box, label = np.nonzero(scores >= confidence)
        return Detections(boxes[box], scores[box, label], label)

    def suppress(self, candidates: Detections, overlap: float) -> Detections:
        return nms.suppress(candidates, overlap)
