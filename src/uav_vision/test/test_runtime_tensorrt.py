"""Our own logic, on stand-ins for libcudart and for an engine. Nothing here proves a GPU."""

import ctypes
import gc
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from uav_vision.bundle import Bundle, Graph
from uav_vision.errors import UavError
from uav_vision.letterbox import InputSpec
from uav_vision.runtimes import cuda, engine_builder, tensorrt
from uav_vision.runtimes.base import BATCH, RuntimeSettings

SPEC = InputSpec(96, 64, 32, "aspect")
GRAPHS = (
    Graph("float", "float32-nchw", "", "a"),
    Graph("fp16", "uint8-nhwc", "", "b"),
    Graph("int8-tensorrt", "uint8-nhwc", "", "c"),
)
BUNDLE = Bundle(Path(), "tiny", "", None, GRAPHS, {})
NANO, XAVIER = cuda.Gpu("Tegra X1", (5, 3), 1), cuda.Gpu("Xavier", (7, 2), 6)


class HostCuda:
    """Like the real one, it does nothing that was queued until someone waits."""

    def __init__(self):
        self.alive, self.queue = {}, []
        self.cudaMalloc = self.cudaMallocHost = self.create
        self.cudaStreamCreateWithFlags = self.cudaEventCreateWithFlags = self.create
        self.cudaFree = self.cudaFreeHost = self.destroy
        self.cudaStreamDestroy = self.cudaEventDestroy = self.destroy
        self.cudaEventRecord = lambda event, stream: 0

    def create(self, handle, size):
        block = ctypes.create_string_buffer(size)
        handle._obj.value = ctypes.addressof(block)
        self.alive[handle._obj.value] = block

    def destroy(self, handle):
        del self.alive[handle]

    def cudaMemcpyAsync(self, target, source, size, kind, stream):
        self.queue.append(lambda: ctypes.memmove(target, source, size))

    def cudaEventSynchronize(self, event):
        while self.queue:
            self.queue.pop(0)()


class Engine:
    """Gives the blue plane and the red plane, and lists them backwards."""

    def __init__(self, library, version, plan):
        self.library, (width, height, n) = library, plan
        image = (
            ((n, 3, height, width), "FLOAT") if version < 8.5 else ((n, height, width, 3), "UINT8")
        )
        plane = ((n, height, width), "FLOAT")
        self.tensors = {"uav_output_1": plane, "uav_input": image, "uav_output_0": plane}
        noun, count = ("binding", "num_bindings") if version < 8.5 else ("tensor", "num_io_tensors")
        setattr(self, count, 3)
        setattr(self, f"get_{noun}_name", list(self.tensors).__getitem__)
        setattr(self, f"get_{noun}_shape", lambda x: self.tensors[x][0])
        setattr(self, f"get_{noun}_dtype", lambda x: SimpleNamespace(name=self.tensors[x][1]))

    def create_execution_context(self):
        addresses = {}
        return SimpleNamespace(
            set_tensor_address=addresses.__setitem__,
            execute_async_v3=lambda stream: self.enqueue(addresses),
            execute_async_v2=lambda bindings, stream: self.enqueue(
                dict(zip(self.tensors, bindings))
            ),
        )

    def enqueue(self, addresses):
        red, image, blue = (
            np.frombuffer(
                self.library.alive[addresses[name]], "u1" if kind == "UINT8" else "f4"
            ).reshape(shape)
            for name, (shape, kind) in self.tensors.items()
        )
        planes = np.moveaxis(image, 3 if image.dtype == np.uint8 else 1, 0)
        self.library.queue += [
            lambda: np.copyto(blue, planes[0]),
            lambda: np.copyto(red, planes[2]),
        ]
        return True


def bindings(version, library=None):
    trt = type("tensorrt", (), {"uint8": None} if version >= 8.5 else {})
    trt.__version__ = str(version)
    trt.BuilderFlag = SimpleNamespace(**({} if version >= 11 else {"FP16": 0}))
    trt.Logger = type("Logger", (int,), {"WARNING": 2})
    trt.Runtime = lambda logger: SimpleNamespace(
        num_DLA_cores=2, deserialize_cuda_engine=lambda plan: Engine(library, version, tuple(plan))
    )
    return trt


@pytest.fixture
def board(monkeypatch, tmp_path):
    library, built = HostCuda(), []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cuda, "load_library", lambda: library)
    monkeypatch.setattr(cuda, "find_gpu", lambda: XAVIER)
    monkeypatch.setattr(Bundle, "read", lambda bundle, graph: b"")

    def build(trt, graph, size, precision, dla, batch):
        built.append(size)
        return bytes([*size, batch])

    monkeypatch.setattr(engine_builder, "build_engine", build)

    def start(version=10, precision="fp16", dla=-1):
        settings = RuntimeSettings("tensorrt", "GPU", precision, dla=dla)
        return tensorrt.TensorRtRuntime(bindings(version, library), BUNDLE, settings)

    return SimpleNamespace(start=start, library=library, built=built)


@pytest.mark.parametrize("version", [8.2, 8.5])
def test_requests_have_their_own_buffers_allocated_once_and_freed(board, version):
    runtime = board.start(version)
    requests = [runtime.request((96, 64)) for _ in range(2)]
    blocks = set(board.library.alive)
    for images in np.random.default_rng(0).integers(0, 256, (2, 2, 64, 96, 3), np.uint8):
        requests[0].canvas[:], requests[1].canvas[:] = images
        outputs = [request.run() for request in requests]
        assert np.array_equal(outputs, images.transpose(0, 3, 1, 2)[:, ::2])
    assert set(board.library.alive) == blocks
    del requests
    gc.collect()
    assert len(board.library.alive) == 4, "only the outputs that are still held"
    del outputs
    assert not board.library.alive


@pytest.mark.parametrize(
    ("version", "gpu", "graphs", "asked", "variant", "precision"),
    [
        (8.2, NANO, 3, "fp16", "float", "fp16"),
        (8.2, XAVIER, 3, "int8", "float", "fp16"),
        (8.5, NANO, 3, "int8", "fp16", "fp16"),
        (8.5, XAVIER, 3, "int8", "int8-tensorrt", "int8"),
        (10, XAVIER, 2, "int8", "fp16", "fp16"),
        (10, XAVIER, 1, "fp16", "float", "fp16"),
        (10, XAVIER, 3, "fp32", "float", "fp32"),
        (11, XAVIER, 3, "fp16", "fp16", "fp16"),
        (11, XAVIER, 1, "fp16", "float", "fp32"),
    ],
)
def test_the_graph_suits_the_version_and_gpu(version, gpu, graphs, asked, variant, precision):
    bundle = BUNDLE._replace(graphs=GRAPHS[:graphs])
    graph, given = tensorrt.choose_graph(bindings(version), gpu, bundle, asked)
    assert (graph.variant, given) == (variant, precision)


def test_a_new_camera_shape_is_padded_instead_of_built_for(board, caplog):
    runtime = board.start()
    runtime.request(runtime.fit(SPEC, (96, 64)).canvas)
    assert runtime.fit(SPEC, (400, 600))[1:3] == ((43, 64), (96, 64))
    assert "uav engine build --camera 400x600" in caplog.text
    assert board.built == [(96, 64)]


def test_an_engine_built_ahead_is_used_and_spares_the_nominal_one(board):
    board.start().request((64, 96))
    runtime = board.start()
    for source in [(96, 64), (400, 600)]:
        runtime.request(runtime.fit(SPEC, source).canvas)
    assert board.built == [(64, 96)]


@pytest.mark.parametrize("version", [8.2, 8.5])
def test_batches_are_used_only_once_their_engine_is_built(board, version):
    assert not board.start(version).batches((96, 64))
    board.start(version).batch_request((96, 64))
    runtime = board.start(version)
    assert (runtime.batches((96, 64)), runtime.batches((64, 96))) == (True, False)
    request = runtime.batch_request((96, 64))
    request.canvas[:] = images = np.random.default_rng(0).integers(0, 256, (BATCH, 64, 96, 3))
    assert np.array_equal(request.run(), np.moveaxis(images, 3, 0)[::2])
    assert len(board.built) == 1


def test_version_precision_dla_and_gpu_each_have_their_own_engines(board, monkeypatch):
    runtimes = [board.start(), board.start(11), board.start(precision="int8"), board.start(dla=1)]
    monkeypatch.setattr(cuda, "find_gpu", lambda: XAVIER._replace(multiprocessors=8))
    assert len({runtime.cache.folder for runtime in [*runtimes, board.start()]}) == 5


def test_a_missing_dla_core_is_named(board):
    with pytest.raises(UavError, match="finds 2 DLA cores"):
        board.start(dla=2)


def test_a_long_build_reports_progress_and_its_failure(monkeypatch):
    reported = threading.Event()
    monkeypatch.setattr(engine_builder, "_PROGRESS_SECONDS", 0.01)
    monkeypatch.setattr(engine_builder.log, "info", lambda *_: reported.set())
    assert engine_builder._with_progress(lambda: reported.wait(30))
    with pytest.raises(ZeroDivisionError):
        engine_builder._with_progress(lambda: 1 / 0)
