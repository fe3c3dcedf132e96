import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, numpy_helper

from uav_training.export import export_onnx
from uav_training.networks import NETWORKS, build_network
from uav_training.quantize import quantize_for_openvino, quantize_for_tensorrt
from uav_training.recipe import Recipe
from uav_training.variants import convert_to_fp16, with_byte_input
from uav_vision.frames import frame_of
from uav_vision.letterbox import InputSpec
from uav_vision.runtimes.onnxruntime import OnnxRuntime

IMAGE = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
SPEC = InputSpec(128, 128, 32, "letterbox")


@pytest.fixture(
    scope="module",
    params=["yolo-rtuav", pytest.param("centernet-triplet-resnet18", marks=pytest.mark.slow)],
)
def graph(request, tmp_path_factory):
    torch.manual_seed(0)
    recipe = Recipe(network=request.param, steps=1, anchors="paper")
    options = NETWORKS[request.param].options(recipe, np.empty((0, 2)))
    path = tmp_path_factory.mktemp("graph") / "float.onnx"
    export_onnx(build_network(request.param, 2, options), SPEC, path)
    return path


def outputs_of(graph):
    onnx.checker.check_model(graph, full_check=True)
    request = OnnxRuntime(graph).request((128, 128))
    request.canvas[:] = IMAGE
    return np.concatenate([output.ravel() for output in request.run()])


def test_a_byte_input_changes_no_output(graph):
    assert np.allclose(
        outputs_of(with_byte_input(graph)), outputs_of(graph.read_bytes()), atol=1e-5
    )


def test_fp16_halves_the_file_and_keeps_32_bit_outputs(graph, tmp_path):
    convert_to_fp16(graph, tmp_path / "fp16.onnx")
    outputs = outputs_of(with_byte_input(tmp_path / "fp16.onnx"))
    assert outputs.dtype == np.float32
    assert np.allclose(outputs, outputs_of(graph.read_bytes()), atol=0.02)
    assert (tmp_path / "fp16.onnx").stat().st_size < 0.51 * graph.stat().st_size


def test_int8_keeps_to_the_rules_of_tensorrt_8(graph, tmp_path):
    path = tmp_path / "int8.onnx"
    quantize_for_tensorrt(graph, path, SPEC, [frame_of(IMAGE)])
    model = onnx.load(path)
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    makers = {name: node.op_type for node in model.graph.node for name in node.output}
    for node in model.graph.node:
        if node.op_type in ("Conv", "ConvTranspose"):
            assert makers[node.input[1]] == "DequantizeLinear"
        if node.op_type == "DequantizeLinear":
            scale, zero_point = (tensors[name] for name in node.input[1:])
            assert makers[node.input[0]] == "QuantizeLinear"
            assert zero_point.data_type == TensorProto.INT8
            assert not numpy_helper.to_array(zero_point).any()
            assert (numpy_helper.to_array(scale) > 0).all()
    assert np.allclose(outputs_of(with_byte_input(path)), outputs_of(graph.read_bytes()), atol=0.2)


def test_int8_for_openvino_has_first_weights_that_bright_pixels_cannot_overflow(graph, tmp_path):
    path = tmp_path / "int8.onnx"
    quantize_for_openvino(graph, path, SPEC, [frame_of(IMAGE)])
    model = onnx.load(path)
    arrays = (numpy_helper.to_array(tensor) for tensor in model.graph.initializer)
    (first,) = (x for x in arrays if x.dtype == np.int8 and x.ndim == 4 and x.shape[1] == 3)
    assert 2 * 255 * np.abs(first.astype(int)).max() < 2**15
    assert np.allclose(outputs_of(path.read_bytes()), outputs_of(graph.read_bytes()), atol=0.2)
