"""Starting, fine-tuning and resuming a run."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from uav_training.augment import input_scale, required_objects
from uav_training.checkpoint import FILE_NAME, Checkpoint, load_checkpoint
from uav_training.data import TrainingData, generated_samples, load_data
from uav_training.networks import TEACHER, family
from uav_training.networks.base import Network
from uav_training.networks.swift import CentresNetwork
from uav_training.recipe import Recipe
from uav_training.trainer import Trainer
from uav_training.weights import start_from, weights_entry
from uav_training.world import join_world
from uav_vision.bundle import Bundle
from uav_vision.errors import UavError
from uav_vision.letterbox import InputSpec
from uav_vision.memory import keep_freed_memory

log = logging.getLogger(__name__)


def train(
    dataset: Path,
    run: Path,
    recipe: Recipe,
    device: str = "auto",
    base: Bundle | None = None,
    teacher_run: Path | None = None,
) -> Checkpoint:
    """Train into the folder `run`, or go on with the run that is already there.

    With `base`, start from that bundle's weights. With `teacher_run`, also imitate its network.
    """
    keep_freed_memory()
    family(recipe.network)
    data = load_data(dataset, recipe)
    teacher, taught_by = _teacher(teacher_run, data) if teacher_run else (None, None)
    with join_world(device) as world, tempfile.TemporaryDirectory() as scratch:
        if recipe.batch % world.size:
            raise UavError(
                f"a batch of {recipe.batch} does not divide among {world.size} processes"
            )
        torch.manual_seed(recipe.seed)
        if (run / FILE_NAME).exists():
            state = _resumed(run, recipe, data, taught_by)
            network = state.build()
        elif any(run.glob("[!.]*")):
            raise UavError(f"{run} holds files but no run to resume: choose another folder")
        else:
            state, network = _fresh(recipe, data, base)
            state.taught_by = taught_by
        if teacher and not isinstance(network, CentresNetwork):
            raise UavError(f"only a swiftcentre learns from a teacher, not a {recipe.network}")
        if state.progress >= 1:
            log.info("%s has already finished", run)
            return state
        world.wait_for_all()
        generated = generated_samples(recipe.generated_frames, data.labels, Path(scratch))
        samples = (generated + data.training, data.validation)
        speed = Trainer(run, state, network, samples, world, teacher).train()
        if world.leads:
            log.info(
                "%.0f images a second with the loader, %.0f for the network alone",
                speed["with_loader"],
                speed["network_alone"],
            )
        return state


def _teacher(run: Path, data: TrainingData) -> tuple[CentresNetwork, dict[str, Any]]:
    """Its network, and a record of it."""
    state = load_checkpoint(run)
    network = state.best_network(run)
    if not isinstance(network, CentresNetwork):
        raise UavError(
            f"{run} is a {state.recipe.network}; a teacher is a {TEACHER} or swiftcentre"
        )
    if tuple(state.labels) != data.labels:
        raise UavError(f"the teacher has the classes {state.labels}, not {list(data.labels)}")
    if state.data["fingerprint"] != data.record["fingerprint"]:
        log.warning(
            "the teacher had other images or another split: "
            "if it trained on this run's validation images, their scores will flatter"
        )
    record = {"network": state.recipe.network, "licence": state.licence(), "steps": state.step}
    return network, record


def _resumed(
    run: Path, recipe: Recipe, data: TrainingData, taught_by: dict[str, Any] | None
) -> Checkpoint:
    state = load_checkpoint(run)
    changes = [
        f"{name} was {value} and is now {getattr(recipe, name)}"
        for name, value in state.recipe
        if value != getattr(recipe, name)
    ]
    if state.taught_by != taught_by:
        changes.append(f"the teacher was {state.taught_by} and is now {taught_by}")
    if tuple(state.labels) != data.labels:
        changes.append(f"the classes were {state.labels} and are now {list(data.labels)}")
    elif not changes and state.data["fingerprint"] != data.record["fingerprint"]:
        changes.append("the images or labels have changed")
    if changes:
        raise UavError(f"cannot resume {run}: {'; '.join(changes)}. Train into another folder")
    state.data = data.record
    log.info("resuming %s at step %d", run, state.step)
    return state


def _fresh(recipe: Recipe, data: TrainingData, base: Bundle | None) -> tuple[Checkpoint, Network]:
    spec = InputSpec(*recipe.size, 32, recipe.resize)
    sizes = np.vstack([required_objects(s).sizes * input_scale(s, spec) for s in data.training])
    options = family(recipe.network).options(recipe, sizes)
    if base:
        entry = weights_entry(base)
        if entry["network"] != recipe.network:
            raise UavError(
                f"{base.name} is a {entry['network']}, not the recipe's {recipe.network}"
            )
        # Anchors belong to the output layers, which are renewed for other labels.
        if base.model.labels == data.labels or "anchors" not in options:
            options = entry["options"]
    state = Checkpoint(recipe, list(data.labels), options, data.record)
    network = state.build()
    if any(side % network.multiple for side in (*recipe.size, recipe.crop or 0)):
        raise UavError(f"{recipe.network} needs size and crop in multiples of {network.multiple}")
    if base:
        state.started_from = {"name": base.name, "licence": base.licence}
        start_from(base, network, data.labels)
    elif recipe.pretrained:
        network.load_pretrained()
    return state, network
