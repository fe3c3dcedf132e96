# Jetson Nano, which has no INT8.
runtime: tensorrt
target: GPU
precision: fp16
requests: 2
model: aerial
