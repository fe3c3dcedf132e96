"""A run's stored state: enough to resume it or to export its best weights."""

import os
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from uav_training.networks import build_network
from uav_training.networks.base import Network
from uav_training.recipe import Recipe
from uav_vision.errors import UavError
from uav_vision.files import staged
from uav_vision.letterbox import InputSpec
from uav_vision.model import ModelSpec, Thresholds

FORMAT_VERSION = 1
FILE_NAME = "checkpoint.pt"


@dataclass
class Checkpoint:
    recipe: Recipe
    labels: list[str]
    options: dict[str, Any]  # of the network
    data: dict[str, Any]  # path, layout, licence, image counts and fingerprint
    started_from: dict[str, str] | None = None  # name and licence of a fine-tuned model
    taught_by: dict[str, Any] | None = None  # a teacher's network, licence and steps
    step: int = 0
    seconds: float = 0.0
    progress: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)
    training_state: dict[str, Any] = field(default_factory=dict)
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)
    best_scores: dict[str, float] = field(default_factory=dict)

    def build(self) -> Network:
        return build_network(self.recipe.network, len(self.labels), self.options)

    def best_network(self, run: Path) -> Network:
        if not self.best_weights:
            raise UavError(f"{run} has not reached its first validation: resume `uav train` first")
        network = self.build()
        network.load_state_dict(self.best_weights)
        return network

    def licence(self) -> str:
        """Of all that the weights have learnt from; empty if none of it states one."""
        sources = (self.data, self.started_from, self.taught_by)
        parts = (part for x in sources if x and x["licence"] for part in x["licence"].split("; "))
        return "; ".join(dict.fromkeys(parts))

    def model_spec(self, network: Network) -> ModelSpec:
        spec = InputSpec(*self.recipe.size, network.multiple, self.recipe.resize)
        thresholds = Thresholds(nms_overlap=network.nms_overlap)
        return ModelSpec(tuple(self.labels), spec, network.head(), thresholds)

    def save(self, run: Path) -> None:
        stored = {
            **vars(self),
            "recipe": self.recipe.model_dump(),
            "format_version": FORMAT_VERSION,
        }
        with staged(run / FILE_NAME) as draft, draft.open("wb") as file:
            torch.save(stored, file)
            file.flush()
            os.fsync(file.fileno())


def load_checkpoint(run: Path) -> Checkpoint:
    """From a run's folder, or the file in it."""
    path = run / FILE_NAME if run.is_dir() else run
    if not path.is_file():
        raise UavError(f"there is no checkpoint at {path}")
    try:
        stored = torch.load(path, "cpu", weights_only=True)
        version = stored.pop("format_version")
    except (
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        OSError,
        KeyError,
        AttributeError,
    ) as error:
        raise UavError(f"{path} is damaged, or was not written by `uav train`") from error
    if version > FORMAT_VERSION:
        raise UavError(f"{path} has format version {version}: upgrade uav_perception to read it")
    return Checkpoint(**{**stored, "recipe": Recipe(**stored["recipe"])})
