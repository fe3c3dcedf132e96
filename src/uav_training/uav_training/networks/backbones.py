"""CenterNet's backbones: from a normalised image to features at stride 4."""

import abc

import torch
from torch import Tensor, nn

from uav_training.networks.layers import conv_norm, conv_norm_relu
from uav_training.networks.pretrained import create_stages, load_imagenet

# timm's name for each, and the hidden width of the heads on it.
TIMM_BACKBONES = {
    "resnet18": ("resnet18", 64),
    "resnet34": ("resnet34", 64),
    "resnet50": ("resnet50", 64),
    "resnet101": ("resnet101", 64),
    "resnet152": ("resnet152", 64),
    "res2net50": ("res2net50_26w_4s", 64),
    "res2net101": ("res2net101_26w_4s", 64),
    "dla34": ("dla34", 256),
}
_LAST_STAGES = (-4, -3, -2, -1)
_NECK_WIDTHS = {"lateral": (256, 128, 64), "plain": (256, 256, 256)}


class Backbone(nn.Module, abc.ABC):
    """Returns one feature map for each of its `stacks`. The last is the best."""

    multiple = 32
    stacks = 1
    width: int
    head_width: int

    @abc.abstractmethod
    def load_pretrained(self) -> None:
        """Load ImageNet weights, for BGR input."""


class TimmBackbone(Backbone):
    """A classifier's stages, then three deconvolutions from stride 32 to 4.

    A `lateral` neck adds the stage of the same stride after each; a `plain` one does not.
    """

    def __init__(self, name: str, neck: str) -> None:
        super().__init__()
        self.timm_name, self.head_width = TIMM_BACKBONES[name]
        self.stages = create_stages(self.timm_name, out_indices=_LAST_STAGES)
        deepest, *shallower = reversed(self.stages.feature_info.channels())
        widths = _NECK_WIDTHS[neck]
        self.width = widths[-1]
        self.upsamplers = nn.ModuleList(map(_upsampler, (deepest, *widths), widths))
        self.laterals = nn.ModuleList()
        if neck == "lateral":
            self.laterals.extend(
                conv_norm(*pair, 1) for pair in zip(shallower, widths, strict=True)
            )
        # Without this, nothing would blend the finest stage with the rest before the heads.
        self.blend = conv_norm_relu(self.width, self.width, 3) if self.laterals else nn.Identity()

    def forward(self, images: Tensor) -> list[Tensor]:
        features, *shallower = reversed(self.stages(images))
        for level, upsampler in enumerate(self.upsamplers):
            features = upsampler(features)
            if self.laterals:
                features = features + self.laterals[level](shallower[level])
            features = features.relu_()
        return [self.blend(features)]

    def load_pretrained(self) -> None:
        load_imagenet(self.stages, self.timm_name, out_indices=_LAST_STAGES)


def _upsampler(inputs: int, outputs: int) -> nn.Sequential:
    """Starts as a random 1x1 convolution and a bilinear resize, with no checkerboard to unlearn."""
    layer = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False)
    taps = torch.tensor([0.25, 0.75, 0.75, 0.25])
    mixing = torch.randn(inputs, outputs, 1, 1) * (2 / inputs) ** 0.5
    layer.weight = nn.Parameter(mixing * taps.outer(taps))
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))
