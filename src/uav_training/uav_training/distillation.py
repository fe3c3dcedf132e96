"""Distillation: on each batch, the network also learns what a better one sees in it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from uav_training.networks.swift import CentresNetwork
from uav_vision.heads.centres import BOX_FIELDS

# Twice the labels' weights: a few hundred images' labels are soon learnt by heart.
_OBJECT_WEIGHT, _BOX_WEIGHT, _CLASS_WEIGHT = 2.0, 5.0, 2.0
_FEATURE_WEIGHT = 2.0
_TEMPERATURE = 2.0  # brings out which other classes an object resembles


class Imitation(nn.Module):
    """The loss between two networks' `maps`. It learns to translate between their features."""

    def __init__(self, student: CentresNetwork, teacher: CentresNetwork) -> None:
        super().__init__()
        self.translators = nn.ModuleList(
            nn.Sequential(nn.Conv2d(own, other, 1), nn.ReLU(), nn.Conv2d(other, other, 1))
            for own, other in zip(student.feature_widths, teacher.feature_widths, strict=True)
        )

    def forward(self, student: Sequence[Tensor], teacher: Sequence[Tensor]) -> dict[str, Tensor]:
        own, wanted = student[0].float(), teacher[0].float()
        scores = wanted[:, :1].sigmoid()
        levels = zip(self.translators, student[1:], teacher[1:], strict=True)
        features = [_feature_loss(layers(x), target, scores) for layers, x, target in levels]
        return {
            "teacher's map": _map_loss(own, wanted, scores),
            "teacher's features": _FEATURE_WEIGHT * torch.stack(features).sum(),
        }


def _map_loss(own: Tensor, wanted: Tensor, scores: Tensor) -> Tensor:
    """Zero where the maps agree. Boxes and classes count as far as the teacher sees an object."""
    cross_entropy = functional.binary_cross_entropy_with_logits
    objects = cross_entropy(own[:, :1], scores, reduction="sum")
    objects = objects - cross_entropy(wanted[:, :1], scores, reduction="sum")
    # To first order, this is 1 - IoU.
    errors = (own[:, 1:BOX_FIELDS] - wanted[:, 1:BOX_FIELDS]).abs()
    boxes = errors[:, :2] / wanted[:, 3:BOX_FIELDS].clamp(min=0).exp() + errors[:, 2:] / 2
    guess, target = ((x[:, BOX_FIELDS:] / _TEMPERATURE).log_softmax(1) for x in (own, wanted))
    classes = target.exp() * (target - guess) * _TEMPERATURE**2
    total = (
        _OBJECT_WEIGHT * objects
        + _BOX_WEIGHT * (boxes * scores).sum()
        + _CLASS_WEIGHT * (classes * scores).sum()
    )
    return total / scores.sum().clamp(min=len(own))


def _feature_loss(translated: Tensor, target: Tensor, scores: Tensor) -> Tensor:
    """Half over the whole image, and half over the objects, which fill little of it."""
    variance, mean = torch.var_mean(target.float(), (0, 2, 3), keepdim=True)
    errors = (translated - (target - mean) * (variance + 1e-3).rsqrt()).square().mean(1, True)
    weights = functional.max_pool2d(scores, scores.shape[2] // target.shape[2])
    return (errors.mean() + (errors * weights).sum() / weights.sum().clamp(min=1)) / 2
