"""Our calls into the real libcudart, where there is a GPU."""

import gc

import numpy as np
import pytest

from uav_vision.errors import UavError
from uav_vision.runtimes import cuda


@pytest.fixture(scope="module")
def torch():
    try:
        cuda.find_gpu()
    except UavError as error:
        pytest.skip(str(error))
    return pytest.importorskip("torch")


def test_the_gpu_is_the_one_that_torch_sees(torch):
    known = torch.cuda.get_device_properties(0)
    assert cuda.find_gpu() == (known.name, (known.major, known.minor), known.multi_processor_count)


def test_copies_and_waiting_keep_their_order_around_a_slow_kernel(torch):
    buffer, stream = cuda.Buffer((544, 960, 3), np.uint8), cuda.Stream()

    class OnGpu:
        @property
        def __cuda_array_interface__(self):
            return {**buffer.host.__array_interface__, "data": (buffer.address, False)}

    pixels = np.random.default_rng(0).integers(0, 256, buffer.host.shape, np.uint8)
    buffer.host[:] = pixels
    twin = torch.as_tensor(OnGpu(), device="cuda")
    stream.upload(buffer)
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.handle)):
        torch.cuda._sleep(10**8)
        twin.bitwise_not_()
    stream.download(buffer)
    stream.wait()
    np.testing.assert_array_equal(buffer.host, ~pixels)


def test_a_failed_call_is_named_and_the_next_one_works(torch):
    with pytest.raises(UavError, match="cudaMalloc failed: out of memory"):
        cuda.Buffer((1 << 42,), np.uint8)
    assert cuda.Buffer((4,), np.float32).host.shape == (4,)


def test_a_dropped_buffer_frees_its_memory(torch):
    buffer = cuda.Buffer((1 << 28,), np.uint8)
    free = torch.cuda.mem_get_info()[0]
    del buffer
    gc.collect()
    assert torch.cuda.mem_get_info()[0] >= free + (1 << 28)
