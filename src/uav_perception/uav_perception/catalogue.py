"""The shipped models, and the pairing of a model with a device and a tiling."""

from pathlib import Path
from typing import List, NamedTuple

from uav_perception.devices import Device, choose_device
from uav_vision.bundle import MANIFEST, Bundle, load_bundle
from uav_vision.detector import Detector
from uav_vision.errors import UavError, suggestion
from uav_vision.runtimes import open_runtime
from uav_vision.tiling import UNTILED, Tiling

MODELS = Path(__file__).with_name("models")


class Choice(NamedTuple):
    device: Device
    bundle: Bundle
    tiling: Tiling = UNTILED

    def open(self) -> Detector:
        settings = self.device.settings
        runtime = open_runtime(self.bundle, settings)
        return Detector(self.bundle.model, runtime, self.tiling, settings.requests)


def model_names() -> List[str]:
    return sorted(path.parent.name for path in MODELS.glob(f"*/{MANIFEST}"))


def find_model(name_or_folder: str) -> Bundle:
    if name_or_folder in model_names():
        return load_bundle(MODELS / name_or_folder)
    folder = Path(name_or_folder).expanduser()
    if not folder.exists():
        raise UavError(
            f"unknown model {name_or_folder!r}: give a bundle's folder, "
            f"or one of {', '.join(model_names())}{suggestion(name_or_folder, model_names())}"
        )
    return load_bundle(folder.resolve())


def choose(device_name: str, model: str = "", tiling: Tiling = UNTILED) -> Choice:
    """With no `model`, the device's default."""
    device = choose_device(device_name)
    return Choice(device, find_model(model or device.model), tiling.checked())
