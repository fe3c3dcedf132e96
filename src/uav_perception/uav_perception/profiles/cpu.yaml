# Any x86-64 or ARM processor.
runtime: openvino
target: CPU
precision: int8
requests: 2
model: aerial
