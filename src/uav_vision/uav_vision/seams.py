"""One box for each object, from the overlapping tiles and the whole frame."""

from typing import Sequence, Tuple

import numpy as np

from uav_vision import nms
from uav_vision.detections import Detections

_SAME_OBJECT = 0.5  # the IoU of two views of it
_MARGIN = 0.01  # of a tile's side: a network ends a cut box near the edge, not on it
_OPPOSITE = [2, 3, 0, 1]


def merge(
    whole_frame: Detections, tiles: Sequence[Detections], windows: np.ndarray, overlap: float
) -> Detections:
    """All in source pixels; the windows overlap by that share. In falling order of score.

    A box that reaches an inner edge of its tile is a fragment. An object smaller than the overlap
    is whole in another tile. A larger one is whole in the frame, or is stitched from its fragments.
    """
    found = Detections.joined(tiles)
    views = np.repeat(np.arange(len(tiles)), [len(tile) for tile in tiles])
    side = windows[0, 2:] - windows[0, :2]
    image = np.hstack([windows[0, :2], windows[-1, 2:]])
    cut = (windows != image)[views] & (
        np.abs(found.boxes - windows[views]) <= np.tile(side * _MARGIN, 2)
    )
    intact = ~cut.any(axis=1)
    stitched = _stitch(found, cut, *_links(found, cut, views, windows))
    # Of anything smaller, the shrunken frame has only a poorer view.
    large = whole_frame[(whole_frame.sizes > side * overlap / 2).any(axis=1)]
    own_views = len(tiles) + np.arange(len(stitched))
    return _best_views(
        Detections.joined([found[intact], large, stitched]),
        np.concatenate([views[intact], np.full(len(large), -1), own_views]),
        len(tiles),
    )


def _links(
    found: Detections, cut: np.ndarray, views: np.ndarray, windows: np.ndarray
) -> Tuple[np.ndarray, np.ndarray]:
    """Pairs of fragments, each way round, that continue each other across a seam."""
    first, second, _ = nms.overlapping_pairs(found, 0)
    broken = cut.sum(axis=1) > 0
    across = (views[first] != views[second]) & (broken[first] | broken[second])
    first, second = first[across], second[across]
    # Only what both tiles see can be compared.
    agreement = nms.iou(
        _within(found.boxes[first], windows[views[second]]).T,
        _within(found.boxes[second], windows[views[first]]).T,
    )
    alike = np.flatnonzero(agreement > _SAME_OBJECT)
    alike = alike[np.argsort(-agreement[alike], kind="stable")]
    ends = np.stack([first[alike], second[alike]], axis=1)
    # Each must be the other's best match in its tile, or a row of buses would become one.
    choices = ends * len(windows) + views[ends[:, ::-1]]
    best = np.zeros(ends.size, bool)
    best[np.unique(choices, return_index=True)[1]] = True
    facing = (cut[ends[:, 0]] & cut[ends[:, 1]][:, _OPPOSITE]).any(axis=1)
    ends = ends[best.reshape(-1, 2).all(axis=1) & facing]
    return ends.ravel(), ends[:, ::-1].ravel()


def _within(boxes: np.ndarray, windows: np.ndarray) -> np.ndarray:
    return np.clip(boxes, np.tile(windows[:, :2], 2), np.tile(windows[:, 2:], 2))


def _stitch(
    found: Detections, cut: np.ndarray, first: np.ndarray, second: np.ndarray
) -> Detections:
    """The box round each chain of fragments, if every side of the object was seen."""
    chain = np.arange(len(found))
    while (chain[first] != chain[second]).any():
        np.minimum.at(chain, first, chain[second])
    boxes, scores, seen = found.boxes.copy(), found.scores.copy(), ~cut
    np.minimum.at(boxes[:, :2], chain[first], found.boxes[first, :2])
    np.maximum.at(boxes[:, 2:], chain[first], found.boxes[first, 2:])
    np.maximum.at(scores, chain[first], found.scores[first])
    np.logical_or.at(seen, chain[first], ~cut[first])
    return Detections(boxes, scores, found.classes)[seen.all(axis=1) & cut.any(axis=1)]


def _best_views(found: Detections, views: np.ndarray, first_stitched: int) -> Detections:
    """Boxes of one view never suppress each other: its head has already told them apart."""
    order = np.lexsort([-found.scores, views >= first_stitched])
    found, views = found[order], views[order]
    better, worse, _ = nms.overlapping_pairs(found, _SAME_OBJECT)
    across = views[better] != views[worse]
    better, worse = better[across], worse[across]
    # A stitched box yields even to a less certain one, which then takes its score.
    np.maximum.at(found.scores, better, found.scores[worse])
    return found[nms.survivors(len(found), better, worse)].best()
