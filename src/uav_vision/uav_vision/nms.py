"""Greedy non-maximum suppression, per class, with no loop over boxes."""

from typing import Optional, Tuple

import numpy as np

from uav_vision.detections import Detections


def suppress(found: Detections, threshold: float, diou_beta: Optional[float] = None) -> Detections:
    """Drop each box that a kept, better box of its class overlaps by more than `threshold`.

    Overlap is IoU, less (d²/c²) ** `diou_beta` if that is given, where d is the distance between
    the centres and c the diagonal of the enclosing box. The result is in falling order of score.
    """
    ranked = found.best()
    better, worse = overlapping_pairs(ranked, threshold)[:2]
    if diou_beta is not None:
        first, second = ranked.boxes[better].T, ranked.boxes[worse].T
        close = iou(first, second) - _centre_distance(first, second) ** diou_beta > threshold
        better, worse = better[close], worse[close]
    return ranked[survivors(len(ranked), better, worse)]


def vote(found: Detections, threshold: float) -> Detections:
    """As `suppress`, but a kept box moves to the mean, by score, of itself and those it drops."""
    ranked = found.best()
    count = len(ranked)
    better, worse = overlapping_pairs(ranked, threshold)[:2]
    kept = survivors(count, better, worse)
    dropped_by_kept = kept[better]
    better, worse = better[dropped_by_kept], worse[dropped_by_kept]
    weights = ranked.scores[worse]
    totals = np.maximum(ranked.scores + np.bincount(better, weights, count), 1e-12)
    pulls = (ranked.boxes[worse] - ranked.boxes[better]).T * (weights / totals[better])
    shifts = np.stack([np.bincount(better, pull, count) for pull in pulls], axis=1)
    return ranked.with_boxes(ranked.boxes + shifts)[kept]


def survivors(count: int, better: np.ndarray, worse: np.ndarray) -> np.ndarray:
    """A mask of the rows that remain when each `better` one that remains removes its `worse`."""
    kept = np.ones(count, bool)
    while better.size:
        # A box that no undecided box threatens is kept for good, and its victims are gone.
        threatened = np.zeros(count, bool)
        threatened[worse] = True
        kept[worse[~threatened[better]]] = False
        undecided = kept[better] & kept[worse]
        better, worse = better[undecided], worse[undecided]
    return kept


def overlapping_pairs(
    found: Detections, threshold: float
) -> Tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows i < j of one class whose IoU is over `threshold`, and that IoU."""
    boxes = found.boxes
    # Lay the classes side by side on one axis, and sweep along it.
    shift = found.classes * (boxes.max(initial=0) - boxes.min(initial=0) + 1)
    order = np.argsort(boxes[:, 0] + shift)
    columns = np.ascontiguousarray(boxes[order].T)
    left, top, right, bottom = columns
    # An IoU over t needs more than t of each box's width and height in common.
    reach = right - threshold * (right - left) + shift[order]
    following = np.arange(1, len(boxes) + 1)
    counts = np.maximum(np.searchsorted(left + shift[order], reach, "right") - following, 0)
    first = np.repeat(following - 1, counts)
    second = np.arange(len(first)) + np.repeat(following - np.cumsum(counts) + counts, counts)
    depth = bottom - threshold * (bottom - top)
    level = np.flatnonzero((top[second] <= depth[first]) & (top[first] <= depth[second]))
    first, second = first[level], second[level]
    overlap = iou(columns[:, first], columns[:, second])
    over = overlap > threshold
    first, second = order[first[over]], order[second[over]]
    return np.minimum(first, second), np.maximum(first, second), overlap[over]


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of boxes given as four rows: left, top, right, bottom."""
    sides = np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])
    common = np.maximum(sides, 0).prod(axis=0)
    areas = (first[2:] - first[:2]).prod(axis=0) + (second[2:] - second[:2]).prod(axis=0)
    return common / np.maximum(areas - common, 1e-12)


def _centre_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    offset = (first[:2] + first[2:] - second[:2] - second[2:]) / 2
    enclosing = np.maximum(first[2:], second[2:]) - np.minimum(first[:2], second[:2])
    return (offset**2).sum(axis=0) / (enclosing**2).sum(axis=0)
