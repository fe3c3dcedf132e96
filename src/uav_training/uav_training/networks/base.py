"""What every trainable network provides."""

import abc
from collections.abc import Iterator, Sequence
from typing import Any

from torch import Tensor, nn

from uav_training.batch import Batch
from uav_vision.model import Thresholds


class Network(nn.Module, abc.ABC):
    """Takes float NCHW images, BGR from 0 to 255, and returns a tuple of raw maps.

    In eval mode the maps are what `head()`'s decoder in uav_vision reads. In train mode there may
    be more of them, for `loss`. Any normalisation is part of the network.
    """

    multiple: int  # the input's sides must be multiples of this
    nms_overlap = Thresholds().nms_overlap

    @abc.abstractmethod
    def head(self) -> dict[str, Any]:
        """The `head` of the bundle's manifest."""

    @abc.abstractmethod
    def loss(self, outputs: Sequence[Tensor], batch: Batch) -> dict[str, Tensor]:
        """Weighted terms by name, from float32 outputs. Training minimises their sum."""

    @abc.abstractmethod
    def class_layers(self) -> list[nn.Module]:
        """The layers whose outputs stand for classes: fine-tuning to other labels renews them."""

    def load_pretrained(self) -> None:
        """Load the backbone's ImageNet weights, in networks that are defined with them."""

    def delicate_parameters(self) -> Iterator[nn.Parameter]:
        """Those that would forget ImageNet at the full learning rate."""
        return iter(())
