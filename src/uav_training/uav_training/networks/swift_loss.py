"""SwiftCentre's loss. Each object trains the cells near its centre that predict it best."""

import torch
from torch import Tensor
from torch.nn import functional

from uav_training.batch import Batch
from uav_vision.heads.centres import BOX_FIELDS
from uav_vision.heads.yolo import MAX_LOG_SIZE

STRIDE = 8
# Candidates lie this near an object's centre: a share of its size, and at least so many cells.
_REACH, _MIN_REACH = 0.3, 1.0
_CHOSEN = 6
_IOU_POWER, _SCORE_POWER = 4.0, 0.5
_BOX_WEIGHT, _CLASS_WEIGHT = 2.5, 1.0


def swift_loss(output: Tensor, batch: Batch) -> dict[str, Tensor]:
    """An object's logit learns its box's IoU, so that good boxes outrank poor ones."""
    images, fields, rows, columns = output.shape
    table = output.permute(0, 2, 3, 1).reshape(-1, fields)
    truth = batch.boxes / STRIDE

    with torch.no_grad():
        target, cells = _candidates(truth, (columns, rows))
        places = (batch.owners[target] * rows + cells[:, 1]) * columns + cells[:, 0]
        iou = _iou(_boxes(table[places], cells), truth[target])
        chosen, quality = _choose(target, places, iou, table[places, 0].sigmoid())
        target, cells, places = target[chosen], cells[chosen], places[chosen]
        wanted = table.new_zeros(len(table)).put_(places, quality)
        taught = batch.background(STRIDE).flatten().index_fill(0, places, 1)
        total = quality.sum().clamp(min=images)

    raw = table[places]
    box = _distance_iou_loss(_boxes(raw, cells), truth[target])
    label = functional.cross_entropy(raw[:, BOX_FIELDS:], batch.classes[target], reduction="none")
    objectness = functional.binary_cross_entropy_with_logits(
        table[:, 0], wanted, taught, reduction="sum"
    )
    return {
        "box": _BOX_WEIGHT * box @ quality / total,
        "object": objectness / total,
        "class": _CLASS_WEIGHT * label @ quality / total,
    }


def _boxes(raw: Tensor, cells: Tensor) -> Tensor:
    centres, halves = cells + 0.5 + raw[:, 1:3], raw[:, 3:5].clamp(max=MAX_LOG_SIZE).exp() / 2
    return torch.cat([centres - halves, centres + halves], 1)


def _candidates(truth: Tensor, grid: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """Pairs of an object and a cell's x and y."""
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
    # A cell that several objects want goes to the one that it overlaps most.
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


def _distance_iou_loss(first: Tensor, second: Tensor) -> Tensor:
    """torchvision's indexes by a mask, for which Python must wait on a GPU, even going backward."""
    offsets = (first - second).view(-1, 2, 2).mean(1)
    spans = first[:, 2:].maximum(second[:, 2:]) - first[:, :2].minimum(second[:, :2])
    return 1 - _iou(first, second) + offsets.square().sum(1) / spans.square().sum(1)


def _iou(first: Tensor, second: Tensor) -> Tensor:
    sides = first[:, 2:].minimum(second[:, 2:]) - first[:, :2].maximum(second[:, :2])
    common = sides.clamp(min=0).prod(1)
    areas = (first[:, 2:] - first[:, :2]).prod(1) + (second[:, 2:] - second[:, :2]).prod(1)
    return common / (areas - common)
