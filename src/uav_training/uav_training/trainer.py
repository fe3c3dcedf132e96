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

import cv2
import torch
from torch import distributed, nn
from tqdm import tqdm

from uav_data.dataset import Sample
from uav_evaluation.metrics import score
from uav_training import charts
from uav_training.augment import Batches
from uav_training.batch import Batch
from uav_training.checkpoint import Checkpoint
from uav_training.learner import Learner
from uav_training.networks.base import Network
from uav_training.networks.swift import CentresNetwork
from uav_training.validation import TorchRuntime, detect_samples
from uav_training.world import World
from uav_vision.detector import Detector

_SAVE_SECONDS = 60
_CURVE_POINTS = 200
_MAX_LOADERS = 12


class Trainer:
    def __init__(
        self,
        run: Path,
        state: Checkpoint,
        network: Network,
        samples: tuple[Sequence[Sample], Sequence[Sample]],
        world: World,
        teacher: CentresNetwork | None = None,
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

        self._learner = Learner(network, state, world, teacher)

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
                terms = self._learner.step(batch.to(world.device))
                for name, value in terms.items():
                    losses[name].append(value)
                now = time.monotonic()
                waiting, busy = waiting + loaded - mark, busy + now - loaded
                before = state.progress
                if state.step == first_step:  # tuning and compiling would use up the warm-up
                    mark = now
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
        workers = min(_MAX_LOADERS, cores - 1) if on_gpu else 0
        return iter(
            torch.utils.data.DataLoader(
                self._batches,
                batch_size=None,
                sampler=itertools.count(self._state.step),
                num_workers=workers,
                # Python 3.14's default would give each worker its own copy of the image cache.
                multiprocessing_context="fork" if workers else None,
                pin_memory=on_gpu,
                worker_init_fn=_use_one_thread,
            )
        )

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
        state, network = self._state, self._learner.average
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
        with self._learner.autocast():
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
        self._state.training_state = self._learner.state_dict()
        self._state.save(self._run)
        charts.draw_curves(self._state.history, self._run / "curves.png")


def _use_one_thread(_worker: int) -> None:
    cv2.setNumThreads(0)


def _crossed(before: float, after: float, parts: int) -> bool:
    return int(after * parts) > int(before * parts)
