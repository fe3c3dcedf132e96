"""Hourglass-104, which timm lacks: two stacked encoder-decoders."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from uav_training.networks.backbones import Backbone
from uav_training.networks.layers import conv_norm, conv_norm_relu
from uav_training.networks.pretrained import FROM_SCRATCH
from uav_vision.errors import UavError

_WIDTHS = (256, 256, 384, 384, 384, 512)


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            conv_norm_relu(inputs, outputs, 3, stride), conv_norm(outputs, outputs, 3)
        )
        same_shape = inputs == outputs and stride == 1
        self.shortcut = nn.Identity() if same_shape else conv_norm(inputs, outputs, 1, stride)

    def forward(self, features: Tensor) -> Tensor:
        return (self.branch(features) + self.shortcut(features)).relu_()


def _residuals(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(_Residual(width, width) for _ in range(count)))


class _Level(nn.Module):
    """One resolution of an hourglass, with all the coarser ones inside it."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        outer, inner, *deeper = widths
        self.skip = _residuals(outer, 2)
        self.coarse = nn.Sequential(
            _Residual(outer, inner, 2),
            _Residual(inner, inner),
            _Level(widths[1:]) if deeper else _residuals(inner, 4),
            _Residual(inner, inner),
            _Residual(inner, outer),
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.skip(features) + functional.interpolate(self.coarse(features), scale_factor=2.0)


class Hourglass104(Backbone):
    multiple = 128
    stacks = 2
    width = head_width = _WIDTHS[0]

    def __init__(self) -> None:
        super().__init__()
        width = self.width
        self.stem = nn.Sequential(conv_norm_relu(3, 128, 7, 2), _Residual(128, width, 2))
        self.first, self.second = (
            nn.Sequential(_Level(_WIDTHS), conv_norm_relu(width, width, 3))
            for _ in range(self.stacks)
        )
        self.from_stem = conv_norm(width, width, 1)
        self.from_first = conv_norm(width, width, 1)
        self.join = _Residual(width, width)

    def forward(self, images: Tensor) -> list[Tensor]:
        stem = self.stem(images)
        first = self.first(stem)
        joined = self.join((self.from_stem(stem) + self.from_first(first)).relu_())
        return [first, self.second(joined)]

    def load_pretrained(self) -> None:
        raise UavError(f"Hourglass-104 has no ImageNet weights; {FROM_SCRATCH}")
