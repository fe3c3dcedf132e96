"""Optimisers and the learning-rate schedule."""

from collections.abc import Iterable, Sequence

import torch
from torch import nn

from uav_training.muon import FilterMuon
from uav_training.networks.base import Network
from uav_training.recipe import Recipe

_FINAL_RATE = 0.02
_DECAY_FROM = 0.3
_DELICATE_SHARE = 0.1  # of the learning rate


def create_optimizers(
    network: Network, recipe: Recipe, others: Iterable[nn.Parameter] = (), mixed: bool = False
) -> list[torch.optim.Optimizer]:
    """For a network whose memory is channels-last. Biases and norms do not decay."""
    rate, decay = recipe.learning_rate, recipe.weight_decay
    # A convolution with no bias feeds a batch norm. Muon suits those, but not the output layers.
    hidden = {
        module.weight: None
        for module in network.modules()
        if recipe.optimizer == "muon" and isinstance(module, nn.Conv2d) and module.bias is None
    }
    delicate = dict.fromkeys(network.delicate_parameters())
    rest = [p for p in (*network.parameters(), *others) if p not in hidden and p not in delicate]
    groups = [
        {"params": members, "weight_decay": decay * is_filter, "share": share}
        for parameters, share in ((rest, 1), (list(delicate), _DELICATE_SHARE))
        for is_filter in (True, False)
        if (members := [p for p in parameters if (p.ndim > 1) == is_filter])
    ]
    if recipe.optimizer == "sgd":
        return [torch.optim.SGD(groups, rate, recipe.momentum)]
    adam = torch.optim.AdamW(groups, rate, (recipe.momentum, 0.99))
    if not hidden:
        return [adam]
    dtype = torch.bfloat16 if mixed else torch.float32
    return [adam, FilterMuon(hidden, rate, recipe.momentum, decay, dtype)]  # type: ignore[arg-type]


def take_step(optimizers: Sequence[torch.optim.Optimizer], rate: float) -> None:
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = rate * group.get("share", 1)
        optimizer.step()


def learning_rate(recipe: Recipe, progress: float) -> float:
    """At a share of the budget: warm-up, then tenfold drops or a hold and a linear fall."""
    if progress < recipe.warmup:
        factor = max(progress / recipe.warmup, 0.01) ** recipe.warmup_power
    elif recipe.drops is not None:
        factor = 0.1 ** sum(progress >= drop for drop in recipe.drops)
    else:
        factor = min(1, max(_FINAL_RATE, (1 - progress) / (1 - _DECAY_FROM)))
    return float(recipe.learning_rate * factor)
