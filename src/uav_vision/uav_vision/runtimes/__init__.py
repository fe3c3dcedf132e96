"""Inference runtimes, by the name that a device profile gives.

Each is a module with `check(settings)`, which says why it cannot run here, and
`open_bundle(bundle, settings)`. None imports its library before one of those is called.
"""

from typing import Any

from uav_vision.bundle import Bundle
from uav_vision.errors import UavError
from uav_vision.runtimes import onnxruntime, openvino, tensorrt
from uav_vision.runtimes.base import PRECISIONS, Runtime, RuntimeSettings

RUNTIMES = {
    "onnxruntime": onnxruntime,
    "openvino": openvino,
    "tensorrt": tensorrt,
}
MAX_REQUESTS = 16


def check_runtime(settings: RuntimeSettings) -> None:
    """Raise the cause and the remedy if these settings cannot work on this machine."""
    _module(settings).check(settings)


def open_runtime(bundle: Bundle, settings: RuntimeSettings) -> Runtime:
    if bundle.model.head["type"] == "boxes":
        # Its graph holds pixel coordinates, which 16 bits would round.
        if settings.dla >= 0 or settings.target.startswith(openvino.HALF_ONLY):
            raise UavError(f"{bundle.name} needs 32-bit floats: run it on a CPU or GPU")
        settings = settings._replace(precision="fp32")
    check_runtime(settings)
    runtime: Runtime = _module(settings).open_bundle(bundle, settings)
    return runtime


def _module(settings: RuntimeSettings) -> Any:
    if settings.runtime not in RUNTIMES:
        raise UavError(f"there is no {settings.runtime} runtime, only {', '.join(RUNTIMES)}")
    if settings.precision not in PRECISIONS:
        raise UavError(f"precision must be {' or '.join(PRECISIONS)}, not {settings.precision!r}")
    if not 1 <= settings.requests <= MAX_REQUESTS:
        raise UavError(f"requests must be from 1 to {MAX_REQUESTS}, not {settings.requests}")
    if settings.dla < -1 or (settings.dla >= 0 and settings.runtime != "tensorrt"):
        raise UavError(f"dla must be -1, or a core's number under tensorrt, not {settings.dla}")
    return RUNTIMES[settings.runtime]
