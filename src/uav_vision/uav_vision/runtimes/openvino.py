"""Intel's OpenVINO: current releases on CPU, GPU and NPU, and 2022.3 for the NCS2 (MYRIAD)."""

import importlib
import inspect
import sys
import threading
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Callable, List

import numpy as np

from uav_vision.bundle import FLOAT, INT8_OPENVINO, Bundle
from uav_vision.errors import UavError
from uav_vision.frames import Size
from uav_vision.runtimes.base import KEPT_SHAPES, Request, Runtime, RuntimeSettings, import_library
from uav_vision.runtimes.replugging import RepluggingRuntime

HALF_ONLY = ("MYRIAD", "NPU")
_UNPINNED = [("ENABLE_CPU_PINNING", "NO"), ("AFFINITY", "NONE")]  # now, and in 2022.3
_INSTALL = "run `pip install openvino`"
_REMEDIES = {
    "GPU": "an Intel GPU needs intel-opencl-icd, and membership of the group `render`",
    "NPU": "an Intel NPU needs Intel's linux-npu-driver, and membership of the group `render`",
    "MYRIAD": (
        "the NCS2 needs Intel's archive of OpenVINO 2022.3 (later releases and all wheels lack its "
        "plugin), its udev rule, and no other program using it; see docs/devices/ncs2.md"
    ),
}


def import_openvino(remedy: str = _INSTALL) -> Any:
    """Without its telemetry, which would report the import itself to an analytics service."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    openvino = import_library("openvino", remedy)
    # 2022.3 has its classes only in this module, which 2026 has dropped.
    return openvino if hasattr(openvino, "Core") else import_library("openvino.runtime", remedy)


def check(settings: RuntimeSettings) -> None:
    kind = _kind(settings.target)
    core = import_openvino(_REMEDIES[kind] if kind == "MYRIAD" else _INSTALL).Core()
    present = core.available_devices
    found = settings.target in present or settings.target in map(_kind, present)
    # The GPU plugin lists other makers' cards too, and does not support them.
    if found and kind == "GPU":
        found = "Intel" in core.get_property(settings.target, "FULL_DEVICE_NAME")
    if not found:
        remedy = _REMEDIES.get(kind, f"choose one of {', '.join(present)}")
        raise UavError(f"OpenVINO finds no {settings.target} device: {remedy}")


def open_bundle(bundle: Bundle, settings: RuntimeSettings) -> Runtime:
    removable = _kind(settings.target) == "MYRIAD"  # and without INT8
    int8 = settings.precision == "int8" and not removable
    graph = bundle.graph([INT8_OPENVINO, FLOAT] if int8 else [FLOAT])
    lacks_int8 = settings.precision == "int8" and graph.variant == FLOAT
    path = bundle.verified(graph.file, graph.sha256)
    precision = "fp16" if lacks_int8 else settings.precision
    if not removable:
        return OpenVinoRuntime(path, settings.target, precision, settings.requests)

    def connect() -> Runtime:
        check(settings)  # far quicker than a compilation that finds no stick at its end
        return OpenVinoRuntime(path, settings.target, precision)

    return RepluggingRuntime(connect)


def _kind(target: str) -> str:
    """`GPU` of `GPU.1`."""
    return target.partition(".")[0]


class OpenVinoRuntime(Runtime):
    """`fp16` is the device's own short float, if it has one: some CPUs use bfloat16.

    A CPU gives each inference all of its cores, but in a backlog divides them among `requests`.
    """

    def __init__(
        self, graph: Path, target: str = "CPU", precision: str = "fp32", requests: int = 1
    ) -> None:
        self._openvino = import_openvino()
        self._core = self._openvino.Core()
        self._graph, self._target = graph, target
        self._streams_in_backlog = requests if target == "CPU" else 1
        self._compiling = threading.Lock()
        # THROUGHPUT gives the stick two executors, which four requests keep busy.
        hint = "THROUGHPUT" if _kind(target) == "MYRIAD" else "LATENCY"
        self._config = {"PERFORMANCE_HINT": hint}
        if target == "CPU":  # the cores are shared with other nodes
            known = self._core.get_property(target, "SUPPORTED_PROPERTIES")
            self._config.update([next(pair for pair in _UNPINNED if pair[0] in known)])
        if _kind(target) in HALF_ONLY:
            precision = "int8" if precision == "int8" else "fp16"
        elif precision == "fp16":
            precision = self._core.get_property(target, "INFERENCE_PRECISION_HINT").get_type_name()
        elif precision == "fp32" or target == "CPU":
            self._config["INFERENCE_PRECISION_HINT"] = "f32"
        version = self._openvino.get_version().partition("-")[0]
        self.description = f"OpenVINO {version} on {target}, {precision}"
        self._compiled = lru_cache(2 * KEPT_SHAPES)(self._compile)

    def request(self, canvas: Size) -> Request:
        return _OpenVinoRequest(partial(self._infer_request, canvas), self._streams)

    def _streams(self) -> int:
        return self._streams_in_backlog if self.backlog else 1

    def _infer_request(self, canvas: Size, streams: int) -> Any:
        try:
            with self._compiling:
                return self._compiled(canvas, streams).create_infer_request()
        except RuntimeError as error:
            raise UavError(f"OpenVINO cannot compile {self._graph}: {error}") from error

    def _compile(self, canvas: Size, streams: int) -> Any:
        openvino = self._openvino
        model = self._core.read_model(str(self._graph))
        model.reshape([1, 3, canvas[1], canvas[0]])
        steps = importlib.import_module("openvino.preprocess").PrePostProcessor(model)
        steps.input().tensor().set_element_type(openvino.Type.u8)
        steps.input().tensor().set_layout(openvino.Layout("NHWC"))
        steps.input().model().set_layout(openvino.Layout("NCHW"))
        config = dict(self._config)
        if streams > 1:
            config.update(PERFORMANCE_HINT="THROUGHPUT", NUM_STREAMS=str(streams))
        return self._core.compile_model(steps.build(), self._target, config)


class _OpenVinoRequest(Request):
    """One of OpenVINO's requests for each number of streams, all reading one canvas."""

    def __init__(self, create: Callable[[int], Any], streams: Callable[[], int]) -> None:
        self._create, self._streams = create, streams
        first = streams()
        request = create(first)
        self._requests, self._input = {first: request}, request.get_input_tensor()
        self.canvas = self._input.data[0]
        shares = "share_outputs" in inspect.signature(request.infer).parameters  # not in 2022.3
        self._options = {"share_outputs": True} if shares else {}

    def run(self) -> List[np.ndarray]:
        streams = self._streams()
        if streams not in self._requests:
            self._requests[streams] = self._create(streams)
            self._requests[streams].set_input_tensor(self._input)
        try:
            outputs = self._requests[streams].infer(**self._options)
        except RuntimeError as error:
            raise UavError(f"OpenVINO could not run the network: {error}") from error
        return [output[0] for output in outputs.values()]
