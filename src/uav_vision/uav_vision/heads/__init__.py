"""Decoders, by the head type that a manifest names."""

from typing import Any, Callable, Dict, Mapping

from uav_vision.errors import UavError
from uav_vision.heads.base import Head
from uav_vision.heads.boxes import BoxesHead
from uav_vision.heads.centres import CentresHead
from uav_vision.heads.distances import DistancesHead
from uav_vision.heads.points import PointsHead
from uav_vision.heads.ssd import SsdHead
from uav_vision.heads.triplets import TripletsHead
from uav_vision.heads.yolo import YoloHead

HEADS: Dict[str, Callable[[Mapping[str, Any], int], Head]] = {
    "yolo": YoloHead,
    "centres": CentresHead,
    "points": PointsHead,
    "triplets": TripletsHead,
    "distances": DistancesHead,
    "ssd": SsdHead,
    "boxes": BoxesHead,
}


def create_head(settings: Mapping[str, Any], class_count: int) -> Head:
    kind = settings.get("type")
    if kind not in HEADS:
        raise UavError(f"unknown head type {kind!r}; this release supports {', '.join(HEADS)}")
    try:
        return HEADS[kind](settings, class_count)
    except (KeyError, TypeError, ValueError) as error:
        raise UavError(f"the {kind} head's settings are incomplete or wrong: {error!r}") from error
