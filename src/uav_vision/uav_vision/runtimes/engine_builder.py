"""An ONNX graph as a TensorRT engine, on versions 8.2 to 11.

Versions are told apart by what their bindings have. `trt` is the `tensorrt` module.
"""

import logging
import threading
import time
from concurrent.futures import Future, wait
from functools import lru_cache
from typing import Any, Callable, List

from uav_vision.errors import UavError
from uav_vision.frames import Size

REVISION = 1  # of this module's engines: raise it when a change makes cached ones unfit
INPUT = "uav_input"
OUTPUT = "uav_output_{}"

_WORKSPACE_BYTES = 256 << 20  # leaves room on a 2 GB Nano
_PROGRESS_SECONDS = 15.0

log = logging.getLogger(__name__)


class FixedBatch(UavError):
    """As in an imported graph, whose constants may assume it."""


@lru_cache(None)
def logger_of(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given, for the life of the process."""
    return trt.Logger(trt.Logger.WARNING)


def is_strongly_typed(trt: Any) -> bool:
    """From version 11, precision is the graph's, and no longer the builder's to choose."""
    return not hasattr(trt.BuilderFlag, "FP16")


def build_engine(
    trt: Any, graph: bytes, canvas: Size, precision: str, dla: int = -1, batch: int = 1
) -> bytes:
    builder = trt.Builder(logger_of(trt))
    explicit_batch = getattr(trt.NetworkDefinitionCreationFlag, "EXPLICIT_BATCH", None)
    network = builder.create_network(0 if explicit_batch is None else 1 << int(explicit_batch))
    parser = trt.OnnxParser(network, logger_of(trt))  # owns the weights until the build is over
    if not parser.parse(graph):
        errors = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise UavError(f"TensorRT {trt.__version__} cannot read this model: {errors}")
    image, (width, height) = network.get_input(0), canvas
    if batch > 1 and image.shape[0] != -1:
        raise FixedBatch("this model's graph takes one image at a time")
    image.name = INPUT
    planar = image.dtype == trt.float32
    image.shape = (batch, 3, height, width) if planar else (batch, height, width, 3)
    # An engine lists its outputs in an order of its own.
    for index in range(network.num_outputs):
        network.get_output(index).name = OUTPUT.format(index)

    config = _configure(trt, builder, precision, dla)
    for sources in _tactic_sources(trt, config):
        config.set_tactic_sources(sources)
        plan = _with_progress(lambda: builder.build_serialized_network(network, config))
        if plan is not None:
            return bytes(plan)
    raise UavError(
        "TensorRT could not build an engine; its messages above say why. "
        "If memory ran out, close other programs or add swap"
    )


def _configure(trt: Any, builder: Any, precision: str, dla: int) -> Any:
    config = builder.create_builder_config()
    if hasattr(config, "set_memory_pool_limit"):
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    else:
        config.max_workspace_size = _WORKSPACE_BYTES
    if precision != "fp32" and not is_strongly_typed(trt):
        config.set_flag(trt.BuilderFlag.FP16)
        if precision == "int8":
            config.set_flag(trt.BuilderFlag.INT8)
    if dla >= 0:
        config.default_device_type = trt.DeviceType.DLA
        config.DLA_core = dla
        config.set_flag(trt.BuilderFlag.GPU_FALLBACK)
    return config


def _tactic_sources(trt: Any, config: Any) -> List[int]:
    """First without cuDNN and cuBLAS, which version 8 loads at a high cost in memory."""
    default = lean = config.get_tactic_sources()
    for name in ("CUBLAS", "CUBLAS_LT", "CUDNN"):
        if hasattr(trt.TacticSource, name):
            lean &= ~(1 << int(getattr(trt.TacticSource, name)))
    return [lean] if lean == default else [lean, default]


def _with_progress(work: Callable[[], Any]) -> Any:
    """On a thread of its own, so that this one can log, and can be interrupted."""
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    started = time.monotonic()
    threading.Thread(target=run, daemon=True).start()
    while wait([outcome], _PROGRESS_SECONDS).not_done:
        log.info("still building the engine: %.0f s so far", time.monotonic() - started)
    return outcome.result()
