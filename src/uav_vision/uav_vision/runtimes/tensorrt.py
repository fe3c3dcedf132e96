"""NVIDIA's TensorRT, from 8.2 (Jetson Nano) to 11."""

import logging
from functools import lru_cache, partial
from typing import Any, Callable, List, Tuple

import numpy as np

from uav_vision.bundle import BYTE_INPUT, FLOAT, FLOAT_INPUT, FP16, INT8_TENSORRT, Bundle, Graph
from uav_vision.errors import UavError
from uav_vision.frames import Size
from uav_vision.letterbox import InputSpec, Letterbox
from uav_vision.runtimes import cuda, engine_builder
from uav_vision.runtimes.base import (
    BATCH,
    KEPT_SHAPES,
    Request,
    Runtime,
    RuntimeSettings,
    import_library,
)
from uav_vision.runtimes.engine_builder import INPUT, OUTPUT, is_strongly_typed
from uav_vision.runtimes.engine_cache import EngineCache

_OLDEST = (8, 2)
# Not `tensorrt.nptype`, which in version 8 fails on NumPy 1.24.
_DTYPES = {"FLOAT": "f4", "HALF": "f2", "INT32": "i4", "INT64": "i8", "UINT8": "u1"}

log = logging.getLogger(__name__)


def import_tensorrt() -> Any:
    return import_library(
        "tensorrt",
        "on a Jetson, install python3-libnvinfer and use JetPack's own Python; "
        "elsewhere, run `pip install tensorrt`",
    )


def check(settings: RuntimeSettings) -> None:
    if settings.target != "GPU":
        raise UavError(f"TensorRT's target is GPU, not {settings.target}; `dla` selects a DLA core")
    if settings.dla >= 0 and settings.precision != "fp16":
        raise UavError(f"the DLA needs the precision fp16, not {settings.precision}")
    version = import_tensorrt().__version__
    if tuple(map(int, version.split(".")[:2])) < _OLDEST:
        raise UavError(f"TensorRT {version} is too old: 8.2 comes with JetPack 4.6.1 and newer")
    cuda.find_gpu()


def open_bundle(bundle: Bundle, settings: RuntimeSettings) -> Runtime:
    return TensorRtRuntime(import_tensorrt(), bundle, settings)


def choose_graph(trt: Any, gpu: cuda.Gpu, bundle: Bundle, precision: str) -> Tuple[Graph, str]:
    """The graph nearest to `precision` that works here, and the precision that it gives."""
    choices = {INT8_TENSORRT: "int8"} if precision == "int8" and gpu.has_int8 else {}
    if precision != "fp32":
        choices[FP16] = "fp16"
    choices[FLOAT] = "fp32" if precision == "fp32" or is_strongly_typed(trt) else "fp16"
    inputs = [FLOAT_INPUT, BYTE_INPUT] if hasattr(trt, "uint8") else [FLOAT_INPUT]  # from 8.5
    graph = bundle.graph(list(choices), inputs)
    return graph, choices[graph.variant]


class TensorRtRuntime(Runtime):
    def __init__(self, trt: Any, bundle: Bundle, settings: RuntimeSettings) -> None:
        self._trt, self._bundle, self._dla = trt, bundle, settings.dla
        gpu = cuda.find_gpu()
        self._graph, self._precision = choose_graph(trt, gpu, bundle, settings.precision)
        if self._precision != settings.precision:
            log.warning(
                "%s has no %s graph for this GPU and TensorRT", bundle.name, settings.precision
            )
        self._loader = trt.Runtime(engine_builder.logger_of(trt))
        processor = gpu.name
        if self._dla >= 0:
            if self._dla >= self._loader.num_DLA_cores:
                raise UavError(
                    f"dla is {self._dla}, but TensorRT finds {self._loader.num_DLA_cores} DLA cores"
                )
            self._loader.DLA_core = self._dla
            processor += f" DLA {self._dla}"
        self.description = f"TensorRT {trt.__version__} on {processor}, {self._precision}"
        recipe = (self._graph.sha256, self.description, tuple(gpu), engine_builder.REVISION)
        self.cache, self.batch_cache = EngineCache(recipe), EngineCache((*recipe, BATCH))
        self._list_engines()
        self._engine = lru_cache(KEPT_SHAPES)(self._load)

    def fit(self, spec: InputSpec, source: Size) -> Letterbox:
        """Onto the best engine that exists, or else the nominal one: a build takes minutes."""
        ideal = spec.fit(source)
        if spec.resize != "aspect" or ideal.canvas in self._built:
            return ideal
        fits = (
            spec.fixed(canvas).fit(source) for canvas in self._built or [(spec.width, spec.height)]
        )
        best = max(fits, key=lambda letterbox: letterbox.content)
        if best.canvas != ideal.canvas and source != (spec.width, spec.height):
            _advise_once(source, best.canvas)
        return best

    def request(self, canvas: Size) -> Request:
        return _TensorRtRequest(self._engine(canvas, 1))

    def batches(self, canvas: Size) -> bool:
        if canvas not in self._batched:
            _advise_batches_once()
        return canvas in self._batched

    def batch_request(self, canvas: Size) -> Request:
        return _TensorRtRequest(self._engine(canvas, BATCH))

    def _list_engines(self) -> None:
        self._built, self._batched = self.cache.sizes(), self.batch_cache.sizes()

    def _load(self, canvas: Size, batch: int) -> Any:
        engine = (self.cache if batch == 1 else self.batch_cache).get(
            canvas, partial(self._build, canvas, batch), self._loader.deserialize_cuda_engine
        )
        self._list_engines()
        return engine

    def _build(self, canvas: Size, batch: int) -> bytes:
        log.info(
            "building a %dx%d engine of %s (%s). This takes minutes on a board, once; "
            "`uav engine build` does it ahead of a flight",
            *canvas,
            self._bundle.name,
            self.description,
        )
        graph = self._bundle.read(self._graph)
        return engine_builder.build_engine(
            self._trt, graph, canvas, self._precision, self._dla, batch
        )


@lru_cache(KEPT_SHAPES)
def _advise_once(source: Size, canvas: Size) -> None:
    log.warning(
        "padding %dx%d frames into the %dx%d engine, which shrinks small objects: "
        "run `uav engine build --camera %dx%d` for one that fits",
        *source,
        *canvas,
        *source,
    )


@lru_cache(1)
def _advise_batches_once() -> None:
    log.info(
        "tiles run one at a time: `uav engine build --tile --camera WxH` builds an engine "
        "for batches, unless the model was imported"
    )


class _TensorRtRequest(Request):
    """Has its own context and stream, so that its copies overlap another request's network."""

    def __init__(self, engine: Any) -> None:
        self._context = engine.create_execution_context()
        if self._context is None:
            raise UavError("TensorRT has no memory for another request: lower `requests`")
        self._stream = cuda.Stream()
        self._enqueue: Callable[[int], bool]
        if hasattr(engine, "num_io_tensors"):  # 8.5 and newer
            names = map(engine.get_tensor_name, range(engine.num_io_tensors))
            buffers = {
                x: _buffer(engine.get_tensor_shape(x), engine.get_tensor_dtype(x)) for x in names
            }
            for name, buffer in buffers.items():
                self._context.set_tensor_address(name, buffer.address)
            self._enqueue = self._context.execute_async_v3
        else:
            names = map(engine.get_binding_name, range(engine.num_bindings))
            buffers = {
                x: _buffer(engine.get_binding_shape(x), engine.get_binding_dtype(x)) for x in names
            }
            addresses = [buffer.address for buffer in buffers.values()]
            self._enqueue = partial(self._context.execute_async_v2, addresses)
        self._input = buffers.pop(INPUT)
        self._outputs = [buffers[OUTPUT.format(index)] for index in range(len(buffers))]
        self._images: Any = 0 if len(self._input.host) == 1 else slice(None)
        image = self._input.host[self._images]
        self._floats = None if image.dtype == np.uint8 else np.moveaxis(image, -3, -1)
        self.canvas = image if self._floats is None else np.empty(self._floats.shape, np.uint8)

    def run(self) -> List[np.ndarray]:
        if self._floats is not None:
            self._floats[:] = self.canvas
        self._stream.upload(self._input)
        if not self._enqueue(self._stream.handle):
            raise UavError("TensorRT could not run the engine; its messages above say why")
        for output in self._outputs:
            self._stream.download(output)
        self._stream.wait()
        return [output.host[self._images] for output in self._outputs]


def _buffer(dimensions: Any, dtype: Any) -> cuda.Buffer:
    shape = tuple(dimensions)
    if min(shape) < 0:
        raise UavError("this model's outputs vary in size: run it on the device onnx_cuda or cpu")
    return cuda.Buffer(shape, _DTYPES[dtype.name])
