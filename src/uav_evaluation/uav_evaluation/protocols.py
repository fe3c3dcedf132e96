"""The sets of rules that a score can follow. docs/evaluation.md compares them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from uav_evaluation.matching import EXCUSED, IOUS, Matcher
from uav_evaluation.metrics import MAX_DETECTIONS, RECALLS, Scores, coco_scores, group_score
from uav_evaluation.scored_frame import ScoredFrame, outside_ignored, outside_ignored_visdrone
from uav_vision.errors import UavError, suggestion

_VISDRONE_LIMITS = (1, 10, 100, MAX_DETECTIONS)


class Protocol(NamedTuple):
    description: str
    counted: Callable[[ScoredFrame], ScoredFrame]  # leaves the boxes that count
    scores: Callable[[Sequence[ScoredFrame], Sequence[str]], Scores]  # of those
    voc_matching: bool = False

    def score(self, frames: Sequence[ScoredFrame], labels: Sequence[str]) -> Scores:
        return self.scores([self.counted(frame) for frame in frames], labels)


def _visdrone_counted(frame: ScoredFrame) -> ScoredFrame:
    frame = outside_ignored_visdrone(frame)
    return replace(frame, found=frame.found.best(MAX_DETECTIONS))


def _visdrone_scores(frames: Sequence[ScoredFrame], labels: Sequence[str]) -> Scores:
    """Optional objects count towards recall, and a class weighs as many images as hold it."""
    by_coco, matcher = coco_scores(frames, labels), Matcher(frames)
    counts = np.bincount(matcher.objects.classes, minlength=len(labels))
    holders = np.unique(np.column_stack([matcher.objects.classes, matcher.object_frames]), axis=0)
    weights = np.bincount(holders[:, 0], minlength=len(labels))
    matches = [matcher.match(iou) for iou in IOUS]
    worth = (weights / np.maximum(counts, 1) / weights.sum())[matcher.found.classes]
    recall = worth * np.mean([match >= 0 for match in matches], axis=0)
    return replace(
        _all_point(by_coco, labels, matcher.found.classes, matches, counts, weights),
        average_recall={str(n): float(recall[matcher.places < n].sum()) for n in _VISDRONE_LIMITS},
    )


def _voc_scores(frames: Sequence[ScoredFrame], labels: Sequence[str]) -> Scores:
    by_coco, matcher = coco_scores(frames, labels), Matcher(frames, voc=True)
    counts = np.bincount(matcher.objects.classes[matcher.required], minlength=len(labels))
    matches = [matcher.match(iou) for iou in IOUS]
    return _all_point(by_coco, labels, matcher.found.classes, matches, counts, counts > 0)


def _all_point(
    by_coco: Scores,
    labels: Sequence[str],
    classes: np.ndarray,
    matches: Sequence[np.ndarray],
    counts: np.ndarray,
    weights: np.ndarray,
) -> Scores:
    """AP as the whole area under each curve. Only COCO defines sizes, so they stay its own."""
    aps, scores, curves = np.zeros((len(labels), len(IOUS))), {}, {}
    for index in np.flatnonzero(counts).tolist():
        rows = np.flatnonzero(classes == index)
        precisions = [_precision_at_hits(match[rows]) for match in matches]
        aps[index] = [precision.sum() / counts[index] for precision in precisions]
        scores[labels[index]] = group_score(counts[index], aps[index])
        recalls = np.arange(1, len(precisions[0]) + 1) / counts[index]
        curve = np.append(precisions[0], 0)[recalls.searchsorted(RECALLS)]
        curves[labels[index]] = curve.round(4).tolist()
    whole = group_score(counts.sum(), np.average(aps, axis=0, weights=weights))
    return Scores(whole.ap50, whole.ap75, whole.ap, scores, by_coco.sizes, curves)


def _precision_at_hits(matches: np.ndarray) -> np.ndarray:
    """The best precision at the recall of each true detection, or at any higher one."""
    places = np.flatnonzero(matches[matches != EXCUSED] >= 0) + 1
    return np.maximum.accumulate((np.arange(1, len(places) + 1) / places)[::-1])[::-1]


PROTOCOLS = {
    "coco": Protocol(
        "COCO's 101-point AP, with 500 detections an image and class", outside_ignored, coco_scores
    ),
    "visdrone": Protocol(
        "The VisDrone toolkit's all-point AP, with classes weighted by their images",
        _visdrone_counted,
        _visdrone_scores,
    ),
    "voc": Protocol("Pascal VOC's all-point AP", outside_ignored, _voc_scores, voc_matching=True),
}


def find_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise UavError(
            f"the protocol must be one of {', '.join(PROTOCOLS)}, not {name!r}"
            + suggestion(name, PROTOCOLS)
        )
    return PROTOCOLS[name]
