"""Networks, by the name that a recipe gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from uav_training.networks.anchors import PAPER_ANCHORS, fit_anchors
from uav_training.networks.base import Network
from uav_training.networks.centernet import BACKBONES, CentrePoints, KeypointTriplets
from uav_training.networks.swift import SwiftCentre
from uav_training.networks.teacher import SwiftTeacher
from uav_training.networks.yolo import YoloRtuav, YoloV4Tiny
from uav_training.recipe import Recipe
from uav_vision.errors import UavError

# Corner pooling is exported to reach at least this far, in pixels. Each doubling costs a round.
_POOLED_SIDE = 2048
TEACHER = "swiftcentre-teacher"


@dataclass(frozen=True)
class Family:
    # From the class count and the options, with random weights.
    build: Callable[..., Network]
    # From a recipe and the objects' sizes in input pixels. They are stored with the weights.
    options: Callable[[Recipe, np.ndarray], dict[str, Any]]


def _swift_options(recipe: Recipe, _sizes: np.ndarray) -> dict[str, Any]:
    return {"widths": list(recipe.widths), "depths": list(recipe.depths), "patches": recipe.patches}


def _yolo_options(recipe: Recipe, sizes: np.ndarray) -> dict[str, Any]:
    anchors = fit_anchors(sizes) if recipe.anchors == "fit" else PAPER_ANCHORS
    return {"anchors": anchors, "anchor_iou": recipe.anchor_iou}


def _points_options(recipe: Recipe, _sizes: np.ndarray) -> dict[str, Any]:
    return {"neck": recipe.neck, "gaussian_iou": recipe.gaussian_iou}


def _triplets_options(recipe: Recipe, sizes: np.ndarray) -> dict[str, Any]:
    max_side = 1 << (max(_POOLED_SIDE, *recipe.size) - 1).bit_length()
    return {**_points_options(recipe, sizes), "max_side": max_side}


NETWORKS = {
    "swiftcentre": Family(SwiftCentre, _swift_options),
    TEACHER: Family(SwiftTeacher, lambda _recipe, _sizes: {}),
    "yolo-rtuav": Family(YoloRtuav, _yolo_options),
    "yolov4-tiny": Family(YoloV4Tiny, _yolo_options),
    **{
        f"centernet-{name}": Family(partial(CentrePoints, backbone=name), _points_options)
        for name in BACKBONES
    },
    **{
        f"centernet-triplet-{name}": Family(
            partial(KeypointTriplets, backbone=name), _triplets_options
        )
        for name in BACKBONES
    },
}


def family(name: str) -> Family:
    if name not in NETWORKS:
        raise UavError(f"unknown network {name!r}; choose from {', '.join(NETWORKS)}")
    return NETWORKS[name]


def build_network(name: str, class_count: int, options: Mapping[str, Any]) -> Network:
    return family(name).build(class_count, **options)
