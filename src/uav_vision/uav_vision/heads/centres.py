"""SwiftCentre's head: the cells near an object's centre each give its box."""

from typing import Any, List, Mapping, Sequence, Tuple

import numpy as np

from uav_vision import nms
from uav_vision.detections import Detections
from uav_vision.frames import Size
from uav_vision.heads.base import Head, logit, sigmoid, softmax
from uav_vision.heads.yolo import MAX_LOG_SIZE

BOX_FIELDS = 5  # before the classes


class CentresHead(Head):
    """One map: an object's logit, its centre's offset and its size's logarithm, and class logits.

    Offsets and sizes are in cells.
    """

    def __init__(self, settings: Mapping[str, Any], class_count: int) -> None:
        self._stride = int(settings["stride"])
        self._fields = BOX_FIELDS + class_count

    def output_shapes(self, canvas: Size) -> List[Tuple[int, ...]]:
        return [(self._fields, canvas[1] // self._stride, canvas[0] // self._stride)]

    def candidates(self, outputs: Sequence[np.ndarray], confidence: float) -> Detections:
        maps = outputs[0].reshape(self._fields, -1)
        cell = np.flatnonzero(maps[0] >= logit(confidence))
        raw = maps.take(cell, axis=1).astype(np.float64)
        scores = softmax(raw[BOX_FIELDS:], axis=0) * sigmoid(raw[0])
        label, box = np.nonzero(scores >= confidence)
        row, column = np.divmod(cell[box], outputs[0].shape[2])
        centres = raw[1:3, box] + (column, row) + 0.5
        halves = np.exp(np.minimum(raw[3:5, box], MAX_LOG_SIZE)) / 2
        boxes = np.concatenate([centres - halves, centres + halves]).T * self._stride
        return Detections(boxes, scores[label, box], label)

    def suppress(self, candidates: Detections, overlap: float) -> Detections:
        return nms.vote(candidates, overlap)
