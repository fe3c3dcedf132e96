"""SwiftCentre's loss. Each object trains the subcells near its centre that predict it best."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import distance_box_iou_loss

from uav_training.batch import Batch
from uav_vision.heads.subcells import BOX_FIELDS
from uav_vision.heads.yolo import MAX_LOG_SIZE

STRIDE = 8
SPLIT = 2
_SUBCELL = STRIDE // SPLIT
# Candidates lie this near an object's centre: a share of its size, and at least so many subcells.
_REACH, _MIN_REACH = 0.3, 1.0
_CHOSEN = 6
_IOU_POWER, _SCORE_POWER = 4.0, 0.5
_BOX_WEIGHT, _CLASS_WEIGHT = 2.5, 1.0


def swift_loss(output: Tensor, batch: Batch) -> dict[str, Tensor]:
    """An object's logit learns its box's IoU, so that good boxes outrank poor ones."""
    maps = output.permute(0, 2, 3, 1).unflatten(3, (SPLIT, SPLIT, -1)).transpose(2, 3)
    images, rows, _, columns, _, _ = maps.shape
    logits = maps[..., 0].reshape(images, rows * SPLIT, columns * SPLIT)
    truth = batch.boxes / _SUBCELL

    def read(target: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        x, y = cells.unbind(1)
        raw = maps[batch.owners[target], y // SPLIT, y % SPLIT, x // SPLIT, x % SPLIT]
        centres, halves = cells + 0.5 + raw[:, 1:3], raw[:, 3:5].clamp(max=MAX_LOG_SIZE).exp() / 2
        return raw, torch.cat([centres - halves, centres + halves], 1)

    with torch.no_grad():
        target, cells = _candidates(truth, (columns * SPLIT, rows * SPLIT))
        raw, boxes = read(target, cells)
        places = (batch.owners[target] * rows * SPLIT + cells[:, 1]) * columns * SPLIT + cells[:, 0]
        chosen, quality = _choose(target, places, _iou(boxes, truth[target]), raw[:, 0].sigmoid())
        target, cells, places = target[chosen], cells[chosen], places[chosen]
        wanted = torch.zeros_like(logits).put_(places, quality)
        taught = batch.background(_SUBCELL)[:, 0].put_(places, torch.ones_like(quality))
        total = quality.sum().clamp(min=images)

    raw, boxes = read(target, cells)
    label = functional.cross_entropy(raw[:, BOX_FIELDS:], batch.classes[target], reduction="none")
    objectness = functional.binary_cross_entropy_with_logits(logits, wanted, taught, reduction="sum")
    return {
        "box": _BOX_WEIGHT * distance_box_iou_loss(boxes, truth[target]) @ quality / total,
        "object": objectness / total,
        "class": _CLASS_WEIGHT * label @ quality / total,
    }


def _candidates(truth: Tensor, grid: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """Pairs of an object and a subcell's x and y."""
    centres = (truth[:, :2] + truth[:, 2:]) / 2 - 0.5
    reach = ((truth[:, 2:] - truth[:, :2]) * _REACH).clamp(min=_MIN_REACH)
    first = (centres - reach).ceil().long().clamp(min=0)
    last = (centres + reach).floor().long().minimum(first.new_tensor(grid) - 1)
    spans = last - first + 1
    counts = spans.prod(1)
    target = torch.repeat_interleave(counts)
    within = torch.arange(len(target), device=truth.device) - (counts.cumsum(0) - counts)[target]
    width = spans[target, 0]
    return target, first[target] + torch.stack([within % width, within // width], 1)


def _choose(target: Tensor, places: Tensor, iou: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    """The candidates to train, and what each should score: an object's best gets its best IoU."""
    fit = (iou**_IOU_POWER * scores**_SCORE_POWER).clamp(min=1e-20)
    # A subcell that several objects want goes to the one that it overlaps most.
    free = (_rank_within(places, iou) == 0).nonzero()[:, 0]
    chosen = free[_rank_within(target[free], fit[free]) < _CHOSEN]
    owner = target[chosen]

    def best(values: Tensor) -> Tensor:
        return values.new_zeros(len(target)).scatter_reduce(0, owner, values[chosen], "amax")[owner]

    return chosen, fit[chosen] / best(fit) * best(iou).clamp(min=0.1)


def _rank_within(groups: Tensor, values: Tensor) -> Tensor:
    """0 for the largest value of each group."""
    order = values.argsort(descending=True, stable=True)
    grouped, regroup = groups[order].sort(stable=True)
    ranks = torch.arange(len(groups), device=groups.device) - torch.searchsorted(grouped, grouped)
    return torch.empty_like(ranks).put_(order[regroup], ranks)


def _iou(first: Tensor, second: Tensor) -> Tensor:
    sides = first[:, 2:].minimum(second[:, 2:]) - first[:, :2].maximum(second[:, :2])
    common = sides.clamp(min=0).prod(1)
    areas = (first[:, 2:] - first[:, :2]).prod(1) + (second[:, 2:] - second[:, :2]).prod(1)
    return common / (areas - common)
