"""Recipes: the settings of one experiment, read from a small YAML file."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
import yaml
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from uav_vision.errors import UavError

RECIPES = Path(__file__).parent / "recipes"
Share = Annotated[float, Field(ge=0, le=1)]
Gain = Annotated[float, Field(ge=1)]


class Recipe(pydantic.BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    """docs/training.md describes each setting."""

    network: str
    size: tuple[PositiveInt, PositiveInt] = (960, 544)
    resize: Literal["aspect", "letterbox", "stretch"] = "aspect"
    widths: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (32, 64, 128, 128)
    depths: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt] = (2, 2, 1)
    patches: bool = False
    pretrained: bool = True
    anchors: Literal["fit", "paper"] = "fit"
    anchor_iou: Share = 0.35
    neck: Literal["lateral", "plain"] = "lateral"
    gaussian_iou: Annotated[float, Field(gt=0, lt=1)] = 0.7

    minutes: PositiveFloat | None = None
    epochs: PositiveFloat | None = None
    steps: PositiveInt | None = None
    batch: PositiveInt = 16
    optimizer: Literal["muon", "adam", "sgd"] = "muon"
    learning_rate: PositiveFloat = 0.004
    momentum: Share = 0.9
    weight_decay: NonNegativeFloat = 0.05
    warmup: Share = 0.02
    warmup_power: PositiveFloat = 1
    drops: tuple[Share, ...] | None = None
    ema: Share = 0.998
    mixed_precision: bool = True
    compile: bool = False

    crop: PositiveInt | None = 256
    mosaic: Share = 0.5
    scale: tuple[PositiveFloat, PositiveFloat] = (0.75, 1.35)
    jitter: Annotated[float, Field(ge=0, lt=1)] = 0.1
    rotation: Annotated[float, Field(ge=0, le=45)] = 0
    hue: Share = 0.02
    saturation: Gain = 1.5
    exposure: Gain = 1.4
    contrast: Gain = 1
    flip: Share = 0.5
    balance: Share = 0.5
    generated_frames: NonNegativeInt = 0

    seed: NonNegativeInt = 0
    val_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.1
    validations: PositiveInt = 5
    cache_gb: NonNegativeFloat = 4

    @pydantic.model_validator(mode="after")
    def _has_a_budget(self) -> "Recipe":
        if not (self.minutes or self.epochs or self.steps):
            raise ValueError("set minutes, epochs or steps")
        return self


BUDGETS = ("minutes", "epochs", "steps")


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.yaml"))


def load_recipe(name_or_file: str, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """A budget among the overrides replaces the recipe's whole budget."""
    shipped = name_or_file in recipe_names()
    path = RECIPES / f"{name_or_file}.yaml" if shipped else Path(name_or_file)
    if not path.is_file():
        raise UavError(
            f"no recipe {name_or_file!r}: give a file or one of {', '.join(recipe_names())}"
        )
    settings = _parse(path.read_bytes(), str(path))
    if not isinstance(settings, dict):
        raise UavError(f"{path} must hold lines of `setting: value`")
    overrides = overrides or {}
    if any(budget in overrides for budget in BUDGETS):
        settings.update(dict.fromkeys(BUDGETS))
    try:
        return Recipe.model_validate({**settings, **overrides})
    except pydantic.ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc'])) or 'budget'}: {e['msg']}" for e in error.errors())
        raise UavError(f"recipe {name_or_file}: {'; '.join(faults)}") from error


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `setting=value` pairs, where each value is YAML."""
    overrides = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UavError(f"expected setting=value, not {assignment!r}")
        overrides[name.strip()] = _parse(value, assignment)
    return overrides


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise UavError(f"{origin} is not valid YAML: {error}") from error
