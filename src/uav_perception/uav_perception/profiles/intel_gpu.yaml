# An integrated or Arc GPU from Intel.
runtime: openvino
target: GPU
precision: fp16
requests: 2
model: aerial
