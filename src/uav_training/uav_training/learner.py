"""What a training step changes: the weights, their average and the optimisers."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from uav_training.batch import Batch, network_input
from uav_training.checkpoint import Checkpoint
from uav_training.distillation import Imitation
from uav_training.networks.base import Network
from uav_training.networks.swift import CentresNetwork
from uav_training.optimizer import create_optimizers, learning_rate, take_step
from uav_training.world import World
from uav_vision.errors import UavError

_MAX_GRADIENT_NORM = 35.0


class Learner:
    def __init__(
        self, network: Network, state: Checkpoint, world: World, teacher: CentresNetwork | None
    ) -> None:
        self._network, self._state, self._world = network, state, world
        self._mixed = state.recipe.mixed_precision and world.has_bfloat16
        self._forward = self._prepared(network)
        self._average = AveragedModel(network, multi_avg_fn=self._blend, use_buffers=True)
        self._parts: dict[str, Any] = {"network": network, "average": self._average}
        self._teach: Callable[[Tensor], Sequence[Tensor]] | None = None
        others: list[nn.Parameter] = []
        if teacher:
            assert isinstance(network, CentresNetwork)
            imitation = self._parts["imitation"] = Imitation(network, teacher)
            self._imitate, others = self._prepared(imitation), list(imitation.parameters())
            self._teach = self._compiled(self._placed(teacher).eval().requires_grad_(False).maps)
        self._parameters = [*network.parameters(), *others]
        self._optimizers = create_optimizers(network, state.recipe, others, self._mixed)
        self._parts |= {f"optimizer{i}": part for i, part in enumerate(self._optimizers)}
        for name, stored in state.training_state.items():
            self._parts[name].load_state_dict(stored)

    @property
    def average(self) -> nn.Module:
        return self._average.module

    def autocast(self) -> torch.autocast:
        return torch.autocast(self._world.device.type, torch.bfloat16, self._mixed)

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts.items()}

    def step(self, batch: Batch) -> dict[str, float]:
        """Returns the loss's terms."""
        state, images = self._state, network_input(batch.images)
        with self.autocast():
            outputs = self._forward(images)
        terms = self._network.loss([output.float() for output in outputs], batch)
        # From here to the last lines nothing waits for a GPU, so Python runs beside the teacher.
        if self._teach:
            with self.autocast():
                terms |= self._imitate(outputs, self._teach(images))
        values = torch.stack(list(terms.values()))
        for parameter in self._parameters:
            parameter.grad = None
        values.sum().backward()
        norm = nn.utils.clip_grad_norm_(self._parameters, _MAX_GRADIENT_NORM)
        take_step(self._optimizers, learning_rate(state.recipe, state.progress))
        self._average.update_parameters(self._network)
        if not norm.isfinite():
            raise UavError(f"training diverged at step {state.step}: lower learning_rate")
        return dict(zip(terms, values.tolist(), strict=True))

    def _placed(self, module: nn.Module) -> Any:
        return module.to(self._world.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _prepared(self, module: nn.Module) -> Any:
        module = self._placed(module).train()
        shared = self._world.size > 1
        return self._compiled(nn.parallel.DistributedDataParallel(module) if shared else module)

    def _compiled(self, function: Callable[..., Any]) -> Any:
        return torch.compile(function, dynamic=False) if self._state.recipe.compile else function

    def _blend(self, averages: Sequence[Tensor], current: Sequence[Tensor], _: object) -> None:
        # The memory grows with the run, so that early weights do not drag on a short one.
        decay = min(self._state.recipe.ema, 1 - 20 / (self._state.step + 20))
        if averages[0].is_floating_point():
            torch._foreach_lerp_(list(averages), list(current), 1 - decay)
