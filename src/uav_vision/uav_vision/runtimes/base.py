"""What every inference runtime provides."""

import abc
import importlib
from typing import Any, NamedTuple, Sequence

import numpy as np

from uav_vision.errors import UavError
from uav_vision.frames import Size
from uav_vision.letterbox import InputSpec, Letterbox

PRECISIONS = ("fp32", "fp16", "int8")
KEPT_SHAPES = 8  # how many canvas sizes stay compiled
BATCH = 4  # tiles in one inference, which bounds a request's memory


def import_library(module: str, remedy: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UavError(f"cannot import {module} ({error}): {remedy}") from error


class RuntimeSettings(NamedTuple):
    """What a device profile says about running a network."""

    runtime: str = "openvino"
    target: str = "CPU"  # the runtime's name for the processor
    precision: str = "int8"
    requests: int = 2  # frames in flight
    dla: int = -1  # the DLA core that TensorRT uses, or -1 for none


class Request(abc.ABC):
    """One inference at a time on buffers that are allocated once. Used by a single thread."""

    canvas: np.ndarray  # (height, width, 3) uint8 BGR, filled in place before `run`

    @abc.abstractmethod
    def run(self) -> Sequence[np.ndarray]:
        """The outputs without their batch axis, valid until the next run."""


class Runtime(abc.ABC):
    description: str  # for logs and reports: library, version, device and precision
    backlog = False  # frames are waiting, so their rate counts for more than each one's delay

    def fit(self, spec: InputSpec, source: Size) -> Letterbox:
        """Where a frame of this size goes, on a canvas that the runtime can serve without delay."""
        return spec.fit(source)

    @abc.abstractmethod
    def request(self, canvas: Size) -> Request:
        """A new request for inputs of this size, which may run beside the others."""

    def batches(self, canvas: Size) -> bool:
        """Whether `batch_request` is worth using, and can be had without delay."""
        return False

    def batch_request(self, canvas: Size) -> Request:
        """A request whose canvas and outputs all have a first axis of `BATCH` images."""
        raise UavError(f"{self.description} takes one image at a time")
