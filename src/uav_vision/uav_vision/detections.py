"""The one type that carries objects between all stages."""

from typing import Any, Optional, Sequence

import numpy as np

NO_TRACK = -1


class Detections:
    """Objects in one image, as parallel arrays.

    Boxes are (left, top, right, bottom) in source-image pixels, where the first pixel spans 0 to 1.
    Classes index a list of labels that the model or dataset holds.
    """

    __slots__ = ("boxes", "classes", "scores", "track_ids")

    def __init__(self, boxes: Any, scores: Any, classes: Any, track_ids: Any = None) -> None:
        self.boxes = np.asarray(boxes, np.float64).reshape(-1, 4)
        self.scores = np.asarray(scores, np.float64)
        self.classes = np.asarray(classes, np.int64)
        self.track_ids: np.ndarray = (
            np.full(len(self.boxes), NO_TRACK, np.int64)
            if track_ids is None
            else np.asarray(track_ids, np.int64)
        )
        shapes = {self.scores.shape, self.classes.shape, self.track_ids.shape}
        if shapes != {(len(self.boxes),)}:
            raise ValueError("each box needs exactly one score, class and track id")

    @classmethod
    def empty(cls) -> "Detections":
        return cls([], [], [])

    @classmethod
    def joined(cls, parts: Sequence["Detections"]) -> "Detections":
        columns = zip(*((x.boxes, x.scores, x.classes, x.track_ids) for x in parts))
        return cls(*(np.concatenate(column) for column in columns))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Any) -> "Detections":
        """Select by mask, slice or index array."""
        return Detections(
            self.boxes[rows], self.scores[rows], self.classes[rows], self.track_ids[rows]
        )

    def __repr__(self) -> str:
        return f"Detections({self.boxes!r}, {self.scores!r}, {self.classes!r}, {self.track_ids!r})"

    @property
    def sizes(self) -> np.ndarray:
        """Width and height of each box."""
        return self.boxes[:, 2:] - self.boxes[:, :2]

    @property
    def centres(self) -> np.ndarray:
        return (self.boxes[:, :2] + self.boxes[:, 2:]) / 2

    def with_boxes(self, boxes: np.ndarray) -> "Detections":
        return Detections(boxes, self.scores, self.classes, self.track_ids)

    def best(self, count: Optional[int] = None) -> "Detections":
        """The `count` highest scores (all by default), in falling order."""
        return self[np.argsort(-self.scores, kind="stable")[:count]]
