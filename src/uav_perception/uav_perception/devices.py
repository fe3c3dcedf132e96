"""Device profiles: which runtime, precision and model suit a board."""

import logging
from pathlib import Path
from typing import List, NamedTuple

import yaml

from uav_vision.errors import UavError, suggestion
from uav_vision.runtimes import check_runtime, cuda
from uav_vision.runtimes.base import RuntimeSettings

PROFILES = Path(__file__).with_name("profiles")
AUTO = "auto"
# What `auto` tries. Someone who plugs in a stick wants it used, so it comes before built-in parts.
PREFERENCE = ("cuda", "onnx_cuda", "ncs2", "intel_gpu", "intel_npu", "cpu", "onnx_cpu")
# By compute capability, which unlike the device tree can be read inside a container.
_JETSONS = {(5, 3): "jetson_nano", (7, 2): "jetson_xavier_nx", (8, 7): "jetson_orin"}
_REQUIRED = ("runtime", "target", "precision")
_DEFAULT_MODEL = "aerial"

log = logging.getLogger(__name__)


class Device(NamedTuple):
    name: str
    settings: RuntimeSettings
    model: str  # the default


def device_names() -> List[str]:
    return sorted(path.stem for path in PROFILES.glob("*.yaml"))


def load_profile(name_or_file: str) -> Device:
    shipped = name_or_file in device_names()
    path = PROFILES / f"{name_or_file}.yaml" if shipped else Path(name_or_file)
    if not path.is_file():
        raise UavError(
            f"unknown device {name_or_file!r}: give a profile's file, "
            f"or one of {', '.join([AUTO, *device_names()])}"
            + suggestion(name_or_file, [AUTO, *device_names()])
        )
    try:
        profile = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise UavError(f"{path} is not valid YAML: {error}") from error
    defaults = {**RuntimeSettings()._asdict(), "model": _DEFAULT_MODEL}
    if not isinstance(profile, dict) or not all(key in profile for key in _REQUIRED):
        raise UavError(f"{path} must give at least {', '.join(_REQUIRED)}")
    for key, value in profile.items():
        if key not in defaults:
            raise UavError(f"{path} has an unknown field {key!r}; use {', '.join(defaults)}")
        if type(value) is not type(defaults[key]):
            raise UavError(f"{path}: {key} must be of type {type(defaults[key]).__name__}")
    fields = {**defaults, **profile}
    model = fields.pop("model")
    return Device(path.stem, RuntimeSettings(**fields), model)


def choose_device(name_or_file: str) -> Device:
    """A device that works here. One that was asked for by name is never swapped for another."""
    if name_or_file == AUTO:
        device = best_device()
        log.info("device auto: chose %s; `uav doctor` says why not the others", device.name)
        return device
    device = load_profile(name_or_file)
    cause = obstacle(device)
    if cause:
        remedy = "" if device.name == "cpu" else ". To run on the processor, choose the device cpu"
        raise UavError(f"the device {device.name} cannot run here: {cause}{remedy}")
    return device


def obstacle(device: Device) -> str:
    """Why the device cannot run here and what to do about it, or nothing."""
    try:
        check_runtime(device.settings)
    except UavError as error:
        return str(error)
    return ""


def best_device() -> Device:
    for name in PREFERENCE:
        device = load_profile(name)
        if not obstacle(device):
            jetson = name == "cuda" and _JETSONS.get(cuda.find_gpu().capability)
            return load_profile(jetson) if jetson else device
    raise UavError(
        "no inference runtime works here: run `pip install openvino`, or see `uav doctor`"
    )
