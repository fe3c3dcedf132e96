"""The training loop, alone or as one of torchrun's processes."""

import copy
import itertools
import math
import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import distributed, nn
from torch.optim.swa_utils import AveragedModel
from tqdm import tqdm

from uav_data.dataset import Sample
from uav_evaluation.metrics import score
from uav_training import charts
from uav_training.augment import Batches
from uav_training.batch import Batch, network_input
from uav_training.checkpoint import Checkpoint
from uav_training.networks.base import Network
from uav_training.optimizer import create_optimizers, learning_rate
from uav_training.validation import TorchRuntime, detect_samples
from uav_training.world import World
from uav_vision.detector import Detector
from uav_vision.errors import UavError

_SAVE_SECONDS = 60
_CURVE_POINTS = 200
_MAX_GRADIENT_NORM = 35.0
_MAX_LOADERS = 12


class Trainer:
    def __init__(
        self,
        run: Path,
        state: Checkpoint,
        network: Network,
        samples: tuple[Sequence[Sample], Sequence[Sample]],
        world: World,
    ) -> None:
        self._run, self._state, self._world = run, state, world
        self._recipe = recipe = state.recipe
        training, self._validation = samples
        self._model = state.model_spec(network)
        self._batches = Batches(
            training, self._model.input, recipe, recipe.batch // world.size, world.rank
        )
        crops = math.prod(recipe.size) / math.prod(self._batches.canvas)
        self._epoch_steps = len(training) * crops / recipe.batch

        self._network = network.to(world.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self._average = AveragedModel(network, multi_avg_fn=self._blend, use_buffers=True)
        self._optimizers = create_optimizers(network, recipe)
        self._parts = {"network": network, "average": self._average}
        self._parts |= {f"optimizer{i}": part for i, part in enumerate(self._optimizers)}  # type: ignore[misc]
        for name, stored in state.training_state.items():
            self._parts[name].load_state_dict(stored)
        self._parallel = nn.parallel.DistributedDataParallel(network) if world.size > 1 else network
        self._mixed = recipe.mixed_precision and world.has_bfloat16

    def train(self) -> dict[str, float]:
        """Spend the rest of the budget. Returns images a second, with and without the loader."""
        state, world = self._state, self._world
        if world.leads:
            self._save()  # first, so that the folder is a run from its first file on
            charts.draw_batch(self._batches[0], state.labels, self._run / "batch.jpg")
        losses: dict[str, list[float]] = defaultdict(list)
        first_step, busy, waiting = state.step, 0.0, 0.0
        saved = mark = time.monotonic()
        bar_format = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        with tqdm(
            total=1.0,
            initial=state.progress,
            bar_format=bar_format,
            disable=not world.leads,
            mininterval=0.5 if sys.stderr.isatty() else 30,
        ) as bar:
            for batch in self._loader():
                loaded = time.monotonic()
                terms = self._step(batch.to(world.device))
                for name, value in terms.items():
                    losses[name].append(value)
                now = time.monotonic()
                waiting, busy = waiting + loaded - mark, busy + now - loaded
                before = state.progress
                self._advance(now - mark)
                shown = {"step": str(state.step), "loss": sum(terms.values()), **state.best_scores}
                bar.set_postfix(shown, refresh=False)
                bar.update(state.progress - bar.n)
                if _crossed(before, state.progress, _CURVE_POINTS):
                    means = {name: sum(values) / len(values) for name, values in losses.items()}
                    state.history.append({"step": state.step, **means})
                    losses.clear()
                validating = _crossed(before, state.progress, self._recipe.validations)
                if world.leads and validating:
                    self._validate()
                if world.leads and (validating or now - saved > _SAVE_SECONDS):
                    self._save()
                    saved = now
                if state.progress >= 1:
                    break
                mark = time.monotonic()
        images = (state.step - first_step) * self._recipe.batch
        return {"with_loader": images / (busy + waiting), "network_alone": images / busy}

    def _loader(self) -> Iterator[Batch]:
        # On a CPU, loader processes would only take cores from the network.
        on_gpu = self._world.device.type == "cuda"
        cores = len(os.sched_getaffinity(0)) // self._world.local_size
        return iter(
            torch.utils.data.DataLoader(
                self._batches,
                batch_size=None,
                sampler=itertools.count(self._state.step),
                num_workers=min(_MAX_LOADERS, cores - 1) if on_gpu else 0,
                pin_memory=on_gpu,
            )
        )

    def _step(self, batch: Batch) -> dict[str, float]:
        with torch.autocast(self._world.device.type, torch.bfloat16, self._mixed):
            outputs = self._parallel(network_input(batch.images))
        terms = self._network.loss([output.float() for output in outputs], batch)
        self._network.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        if not nn.utils.clip_grad_norm_(self._network.parameters(), _MAX_GRADIENT_NORM).isfinite():
            raise UavError(f"training diverged at step {self._state.step}: lower learning_rate")
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate(self._recipe, self._state.progress)
            optimizer.step()
        self._average.update_parameters(self._network)
        return {name: term.item() for name, term in terms.items()}

    def _blend(
        self, averages: Sequence[torch.Tensor], current: Sequence[torch.Tensor], _: object
    ) -> None:
        # The memory grows with the run, so that early weights do not drag on a short one.
        decay = min(self._recipe.ema, 1 - 20 / (self._state.step + 20))
        if averages[0].is_floating_point():
            torch._foreach_lerp_(list(averages), list(current), 1 - decay)

    def _advance(self, seconds: float) -> None:
        state, recipe = self._state, self._recipe
        state.step += 1
        state.seconds += seconds
        spent = (
            (state.step, recipe.steps),
            (state.step / self._epoch_steps, recipe.epochs),
            (state.seconds / 60, recipe.minutes),
        )
        share = min(1.0, max(used / budget for used, budget in spent if budget))
        if self._world.size > 1:  # clocks differ, and all must stop at the same step
            agreed = torch.tensor(share, dtype=torch.float64, device=self._world.device)
            distributed.broadcast(agreed, 0)
            share = agreed.item()
        state.progress = share

    def _validate(self) -> None:
        state, network = self._state, self._average.module
        earlier = state.best_weights
        state.history.append({"step": state.step, **self._keep_if_best(network)})
        if state.progress >= 1 and earlier:
            # A run that has begun to overfit often does better halfway back to its best weights.
            halfway = copy.deepcopy(network)
            for name, value in halfway.state_dict().items():
                if value.is_floating_point():
                    value.lerp_(earlier[name].to(value.device), 0.5)
            self._keep_if_best(halfway)

    def _keep_if_best(self, network: nn.Module) -> dict[str, float]:
        """Returns its scores."""
        state = self._state
        assert isinstance(network, Network)
        with torch.autocast(self._world.device.type, torch.bfloat16, self._mixed):
            frames = detect_samples(Detector(self._model, TorchRuntime(network)), self._validation)
        scores = score(frames, state.labels)
        result = {"ap50": scores.ap50, "ap": scores.ap}
        if sum(result.values()) >= sum(state.best_scores.values()):
            state.best_scores = result
            state.best_weights = {
                k: v.to("cpu", copy=True) for k, v in network.state_dict().items()
            }
        return result

    def _save(self) -> None:
        self._state.training_state = {name: part.state_dict() for name, part in self._parts.items()}
        self._state.save(self._run)
        charts.draw_curves(self._state.history, self._run / "curves.png")


def _crossed(before: float, after: float, parts: int) -> bool:
    return int(after * parts) > int(before * parts)
