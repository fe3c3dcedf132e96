"""Muon, which steps along the orthogonal matrix nearest to each layer's momentum.

torch's takes no filter banks and always works in bfloat16. Where that is emulated, it takes twice
as long as the rest of a training step.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

_ITERATIONS = 5
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315  # Keller Jordan's Newton-Schulz polynomial
_ADAM_RMS = 0.2  # steps are scaled to AdamW's, so that one learning rate serves both


class FilterMuon(torch.optim.Optimizer):
    def __init__(
        self,
        filters: Iterable[nn.Parameter],
        lr: float,
        momentum: float,
        weight_decay: float,
        dtype: torch.dtype,
    ) -> None:
        super().__init__(filters, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        rate, momentum = group["lr"], group["momentum"]
        for weight in (weight for weight in group["params"] if weight.grad is not None):
            matrix = weight.permute(0, 2, 3, 1).view(len(weight), -1)  # it is channels-last
            gradient = weight.grad.permute(0, 2, 3, 1).flatten(1)
            state = self.state[weight]
            if not state:
                state["momentum_buffer"] = torch.zeros_like(gradient)
            ahead = gradient.lerp(state["momentum_buffer"].lerp_(gradient, 1 - momentum), momentum)
            matrix.mul_(1 - rate * group["weight_decay"])
            length = rate * _ADAM_RMS * max(matrix.shape) ** 0.5
            matrix.sub_(_orthogonalised(ahead.to(self._dtype)), alpha=length)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        factor = gram.addmm(gram, gram, beta=_CUBIC, alpha=_QUINTIC)
        matrix = matrix.addmm(factor, matrix, beta=_LINEAR)
    return matrix
