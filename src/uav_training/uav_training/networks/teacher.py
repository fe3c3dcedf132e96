"""SwiftCentre's head on an ImageNet ConvNeXt: too slow to fly, but it learns from few images."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from uav_training.networks.layers import conv_norm_relu
from uav_training.networks.pretrained import create_stages, load_imagenet
from uav_training.networks.swift import CentresNetwork, Residual, doubled, output_layer

_BACKBONE = "convnext_tiny.in12k_ft_in1k"
# Its last stage holds half of the weights, at a stride that is too coarse for small objects.
_STAGES = {"out_indices": (0, 1, 2), "drop_path_rate": 0.2}
_FINE, _MIDDLE = 192, 256
_BGR_MEAN, _BGR_SPREAD = (103.53, 116.28, 123.675), (57.375, 57.12, 58.395)


class SwiftTeacher(CentresNetwork):
    feature_widths = (_FINE, _MIDDLE)
    mean: Tensor
    spread: Tensor

    def __init__(self, class_count: int) -> None:
        super().__init__()
        for name, values in (("mean", _BGR_MEAN), ("spread", _BGR_SPREAD)):
            self.register_buffer(name, torch.tensor(values).view(3, 1, 1), persistent=False)
        self.stages = create_stages(_BACKBONE, **_STAGES)
        finest, fine, middle = self.stages.feature_info.channels()
        self.laterals = nn.ModuleList(
            # A few of ConvNeXt's channels are far larger than the rest.
            nn.Sequential(nn.BatchNorm2d(inputs), conv_norm_relu(inputs, *shape))
            for inputs, *shape in ((finest, _FINE, 3, 2), (fine, _FINE, 1), (middle, _MIDDLE, 1))
        )
        self.middle = Residual(_MIDDLE)
        self.from_middle = conv_norm_relu(_MIDDLE, _FINE, 1)
        self.fine = conv_norm_relu(_FINE, _FINE, 3)
        self.hidden = conv_norm_relu(_FINE, _FINE, 3)
        self.output = output_layer(_FINE, class_count)

    def maps(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        stages = self.stages((images - self.mean) / self.spread)
        finest, fine, middle = (layer(x) for layer, x in zip(self.laterals, stages, strict=True))
        middle = self.middle(middle)
        fine = self.fine(finest + fine + doubled(self.from_middle(middle)))
        return self.output(self.hidden(fine)), fine, middle

    def load_pretrained(self) -> None:
        load_imagenet(self.stages, _BACKBONE, **_STAGES)

    def delicate_parameters(self) -> Iterator[nn.Parameter]:
        return self.stages.parameters()
