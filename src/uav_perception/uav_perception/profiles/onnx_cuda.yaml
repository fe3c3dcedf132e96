# An NVIDIA GPU, where TensorRT is not installed.
runtime: onnxruntime
target: GPU
precision: fp32
requests: 2
model: aerial
