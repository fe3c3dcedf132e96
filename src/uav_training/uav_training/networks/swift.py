"""SwiftCentre: our CenterNet, made only of what small accelerators run at full speed."""

import abc
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from uav_training.batch import Batch
from uav_training.networks.base import Network
from uav_training.networks.layers import conv_norm_relu
from uav_training.networks.swift_loss import STRIDE, swift_loss
from uav_vision.heads.centres import BOX_FIELDS

_OBJECT_PRIOR = 0.005
_SIZE_PRIOR = 2.0  # cells


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = conv_norm_relu(channels, channels, 3)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.branch(features)


class CentresNetwork(Network):
    """A network with SwiftCentre's head. Any of these can teach any other."""

    multiple = 32
    nms_overlap = 0.5
    feature_widths: tuple[int, int]
    output: nn.Conv2d

    @abc.abstractmethod
    def maps(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The head's map, and the neck's features at strides 8 and 16."""

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return self.maps(images) if self.training else self.maps(images)[:1]

    def head(self) -> dict[str, Any]:
        return {"type": "centres", "stride": STRIDE}

    def loss(self, outputs: Sequence[Tensor], batch: Batch) -> dict[str, Tensor]:
        return swift_loss(outputs[0], batch)

    def class_layers(self) -> list[nn.Module]:
        return [self.output]


class SwiftCentre(CentresNetwork):
    """`widths` are channels at strides 4, 8, 16 and 32; `depths` are blocks at the last three."""

    def __init__(
        self, class_count: int, widths: Sequence[int], depths: Sequence[int], patches: bool = False
    ) -> None:
        super().__init__()
        stem, fine, middle, coarse = widths
        self.feature_widths = (fine, middle)
        # The first batch norm absorbs the pixel range, so nothing else normalises the input.
        self.stem = (
            nn.Sequential(nn.Conv2d(3, stem, 4, 4, bias=False), nn.BatchNorm2d(stem), nn.ReLU(True))
            if patches
            else nn.Sequential(conv_norm_relu(3, 16, 3, 2), conv_norm_relu(16, stem, 3, 2))
        )
        self.stages = nn.ModuleList(
            nn.Sequential(
                conv_norm_relu(inputs, outputs, 3, 2), *(Residual(outputs) for _ in range(depth))
            )
            for (inputs, outputs), depth in zip(pairwise(widths), depths, strict=True)
        )
        self.from_coarse = conv_norm_relu(coarse, middle, 1)
        self.from_middle = nn.Sequential(
            conv_norm_relu(middle, middle, 3), conv_norm_relu(middle, fine, 1)
        )
        self.hidden = nn.Sequential(
            conv_norm_relu(fine, fine, 3), conv_norm_relu(fine, 2 * fine, 1)
        )
        self.output = output_layer(2 * fine, class_count)

    def maps(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine = self.stages[0](self.stem(images))
        middle = self.stages[1](fine)
        middle = middle + doubled(self.from_coarse(self.stages[2](middle)))
        middle = self.from_middle[0](middle)
        fine = self.hidden[0](fine + doubled(self.from_middle[1](middle)))
        return self.output(self.hidden[1](fine)), fine, middle


def output_layer(inputs: int, class_count: int) -> nn.Conv2d:
    prior = torch.zeros(BOX_FIELDS + class_count)
    prior[0], prior[3:5] = math.log(_OBJECT_PRIOR), math.log(_SIZE_PRIOR)
    layer = nn.Conv2d(inputs, len(prior), 1)
    nn.init.normal_(layer.weight, std=0.01)
    layer.bias = nn.Parameter(prior)
    return layer


def doubled(features: Tensor) -> Tensor:
    # Autocast on a GPU would resize in float32, and all that is added to it would follow.
    with torch.autocast("cuda", enabled=False):
        return functional.interpolate(features, scale_factor=2.0)
