"""The stages of timm's classifiers, and their ImageNet weights."""

from typing import Any

import timm
import torch
from torch import nn

from uav_vision.errors import UavError

FROM_SCRATCH = "to train from scratch, pass --set pretrained=false"


def create_stages(name: str, **settings: Any) -> timm.models.FeatureListNet:
    stages = timm.create_model(name, features_only=True, **settings)
    assert isinstance(stages, timm.models.FeatureListNet)
    return stages


def load_imagenet(stages: nn.Module, name: str, **settings: Any) -> None:
    """Into what `create_stages` made of the same arguments, for BGR input."""
    try:
        trained = create_stages(name, pretrained=True, **settings)
    except Exception as error:  # the hub, its HTTP client and the file reader share no base
        raise UavError(
            f"cannot get timm's ImageNet weights for {name} ({error}). "
            f"Check the connection to huggingface.co or, {FROM_SCRATCH}"
        ) from error
    stages.load_state_dict(trained.state_dict())
    # The weights expect RGB. Reordering the first filters costs nothing at run time.
    first = next(layer for layer in stages.modules() if isinstance(layer, nn.Conv2d))
    with torch.no_grad():
        first.weight.copy_(first.weight.flip(1))
