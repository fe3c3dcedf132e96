# The NPU of an Intel Core Ultra.
runtime: openvino
target: NPU
precision: fp16
requests: 2
model: aerial
