"""Microsoft's ONNX Runtime, for machines that have neither OpenVINO nor TensorRT."""

import os
from typing import Any, List, Tuple

import numpy as np

from uav_vision.bundle import FLOAT, Bundle
from uav_vision.errors import UavError
from uav_vision.frames import Size
from uav_vision.runtimes import cuda
from uav_vision.runtimes.base import BATCH, Request, Runtime, RuntimeSettings, import_library

_PROVIDERS = {"CPU": "CPUExecutionProvider", "GPU": "CUDAExecutionProvider"}
_ERRORS_ONLY = 3


def import_onnxruntime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    remedy = "run `pip install onnxruntime`, or `pip install onnxruntime-gpu` for CUDA"
    return import_library("onnxruntime", remedy)


def check(settings: RuntimeSettings) -> None:
    if settings.target not in _PROVIDERS:
        raise UavError(f"ONNX Runtime's target is {' or '.join(_PROVIDERS)}, not {settings.target}")
    if settings.target == "GPU":
        cuda.find_gpu()  # first, which spares `auto` the import on a machine that has none
    if _PROVIDERS[settings.target] not in import_onnxruntime().get_available_providers():
        raise UavError("this ONNX Runtime lacks CUDA: replace it with `onnxruntime-gpu`")


def open_bundle(bundle: Bundle, settings: RuntimeSettings) -> Runtime:
    """Always the float graph: the others are made for one runtime each."""
    return OnnxRuntime(bundle.read(bundle.graph([FLOAT])), settings.target)


class OnnxRuntime(Runtime):
    def __init__(self, graph: bytes, target: str = "CPU") -> None:
        library = import_onnxruntime()
        options = library.SessionOptions()
        options.log_severity_level = _ERRORS_ONLY
        # The cores are shared with other nodes.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = library.InferenceSession(graph, options, [_PROVIDERS[target]])
        except Exception as error:  # its errors have no base class of their own
            raise UavError(f"ONNX Runtime cannot load the graph: {error}") from error
        if _PROVIDERS[target] not in self._session.get_providers():
            raise UavError("ONNX Runtime cannot start CUDA: check the driver, CUDA and cuDNN")
        self.description = f"ONNX Runtime {library.__version__} on {target}, fp32"
        self._target = target

    def request(self, canvas: Size) -> Request:
        return _OnnxRequest(self._session, (canvas[1], canvas[0], 3))

    def batches(self, canvas: Size) -> bool:
        """An axis that is open has a name, or None, for its length."""
        return self._target == "GPU" and not isinstance(self._session.get_inputs()[0].shape[0], int)

    def batch_request(self, canvas: Size) -> Request:
        return _OnnxRequest(self._session, (BATCH, canvas[1], canvas[0], 3))


class _OnnxRequest(Request):
    def __init__(self, session: Any, shape: Tuple[int, ...]) -> None:
        self._session = session
        self.canvas = np.empty(shape, np.uint8)
        image = session.get_inputs()[0]
        self._name, self._takes_bytes = image.name, image.type == "tensor(uint8)"

    def run(self) -> List[np.ndarray]:
        single = self.canvas.ndim == 3
        images = self.canvas[None] if single else self.canvas
        if not self._takes_bytes:
            images = images.transpose(0, 3, 1, 2).astype(np.float32, order="C")
        outputs = self._session.run(None, {self._name: images})
        return [output[0] if single else output for output in outputs]
