"""INT8 graphs by NNCF's post-training quantisation."""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx

from uav_training.export import INPUT_NAME
from uav_training.variants import prepend_nodes
from uav_vision.frames import Frame
from uav_vision.letterbox import PADDING_GREY, InputSpec
from uav_vision.runtimes.openvino import import_openvino


def quantize_for_openvino(
    source: Path, target: Path, spec: InputSpec, frames: Iterable[Frame]
) -> None:
    model = _quantize(source, spec, frames, symmetric=False)
    _make_activations_unsigned(model)
    onnx.save(model, target)


def quantize_for_tensorrt(
    source: Path, target: Path, spec: InputSpec, frames: Iterable[Frame]
) -> None:
    """Signed, with every zero point 0, and weights in float: all that TensorRT 8 accepts."""
    model = _quantize(source, spec, frames, symmetric=True)
    _quantize_weights_in_graph(model)
    _make_activations_signed(model)
    onnx.save(model, target)


def _quantize(
    source: Path, spec: InputSpec, frames: Iterable[Frame], symmetric: bool
) -> onnx.ModelProto:
    import_openvino()  # first, so that NNCF finds no telemetry either
    import nncf

    nncf.set_log_level(logging.ERROR)
    canvases = []
    for frame in frames:
        letterbox = spec._replace(
            resize="letterbox" if spec.resize == "aspect" else spec.resize
        ).fit(frame.size)
        canvases.append(np.empty((spec.height, spec.width, 3), np.uint8))
        letterbox.draw(frame, canvases[-1])
    calibration = nncf.Dataset(
        canvases, lambda canvas: {INPUT_NAME: canvas.transpose(2, 0, 1)[None].astype(np.float32)}
    )
    presets = nncf.QuantizationPreset
    model: onnx.ModelProto = nncf.quantize(
        onnx.load(source),
        calibration,
        preset=presets.PERFORMANCE if symmetric else presets.MIXED,
        subset_size=len(canvases),
    )
    del model.graph.value_info[:]  # the callers change the types that it names
    # Without VNNI, x86 adds two products in 16 bits, which bright pixels and 8 bits would overflow.
    _round_first_layer(model, onnx.load(source), top_level=126 if symmetric else 63)
    return model


def _round_first_layer(model: onnx.ModelProto, original: onnx.ModelProto, top_level: int) -> None:
    """Its filters find faint edges in bright pixels, so plain rounding would be the main error.

    Neighbouring pixels are alike: each weight's error is passed on to the next, where it cancels.
    """
    exact = {x.name: onnx.numpy_helper.to_array(x) for x in original.graph.initializer}
    for node in original.graph.node:  # torch stores equal tensors once
        if node.op_type == "Identity" and node.input[0] in exact:
            exact[node.output[0]] = exact[node.input[0]]
    first = next(node for node in original.graph.node if node.op_type == "Conv")
    filters, bias = (exact[name] for name in first.input[1:])
    rows = filters.reshape(len(filters), -1).astype(np.float64)
    steps = np.maximum(np.abs(rows).max(axis=1), 1e-12) / top_level
    levels = np.diff(np.rint(rows.cumsum(axis=1) / steps[:, None]), prepend=0)
    typical_input = PADDING_GREY if first.input[0] == INPUT_NAME else 0  # else it is normalised
    bias = bias + typical_input * (rows.sum(axis=1) - levels.sum(axis=1) * steps)

    layer = next(node for node in model.graph.node if node.name == first.name)
    dequantizer = next(node for node in model.graph.node if layer.input[1] in node.output)
    values = {
        dequantizer.input[0]: levels.reshape(filters.shape).astype(np.int8),
        dequantizer.input[1]: steps.astype(np.float32),
    }
    for tensor in model.graph.initializer:
        if tensor.name in values:
            tensor.CopyFrom(onnx.numpy_helper.from_array(values[tensor.name], tensor.name))
    layer.input[2] = "first_bias"  # the old one may serve other layers too
    model.graph.initializer.append(
        onnx.numpy_helper.from_array(bias.astype(np.float32), layer.input[2])
    )


def _quantize_weights_in_graph(model: onnx.ModelProto) -> None:
    """Each INT8 weight becomes a float that a QuantizeLinear turns back into it."""
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    quantizers = []
    for node in model.graph.node:
        if node.op_type != "DequantizeLinear" or node.input[0] not in tensors:
            continue
        name = node.input[0]
        levels, scale = (onnx.numpy_helper.to_array(tensors[x]) for x in node.input[:2])
        axis = next((entry.i for entry in node.attribute if entry.name == "axis"), 1)
        steps = scale.reshape([-1 if index == axis else 1 for index in range(levels.ndim)])
        # Each keeps its level when rounded to 8 significant bits, and the file compresses well.
        fraction, exponent = np.frexp(levels * steps.astype(np.float64))
        weights = np.ldexp(np.round(fraction * 256) / 256, exponent).astype(np.float32)
        tensors[name].CopyFrom(onnx.numpy_helper.from_array(weights, name))
        quantizers.append(
            onnx.helper.make_node("QuantizeLinear", node.input, [f"{name}_int8"], axis=axis)
        )
        node.input[0] = f"{name}_int8"
    prepend_nodes(model, quantizers)


def _make_activations_signed(model: onnx.ModelProto) -> None:
    """NNCF gives 0 to 255 to those that are never negative. The same range becomes 0 to 127."""
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "QuantizeLinear":
            scale, zero_point = (tensors[name] for name in node.input[1:])
            if zero_point.data_type == onnx.TensorProto.UINT8:
                zero_point.data_type = onnx.TensorProto.INT8
                wider = onnx.numpy_helper.to_array(scale) * np.float32(255 / 127)
                scale.CopyFrom(onnx.numpy_helper.from_array(np.asarray(wider), scale.name))


def _make_activations_unsigned(model: onnx.ModelProto) -> None:
    """The same values. Signed with a zero point, OpenVINO 2026 gets them wrong around a Resize."""
    zero_points = {node.input[2] for node in model.graph.node if node.op_type == "QuantizeLinear"}
    for tensor in model.graph.initializer:
        if tensor.name in zero_points and tensor.data_type == onnx.TensorProto.INT8:
            shifted = onnx.numpy_helper.to_array(tensor).astype(np.int16) + 128
            tensor.CopyFrom(onnx.numpy_helper.from_array(shifted.astype(np.uint8), tensor.name))
