# A desktop or server with an NVIDIA GPU.
runtime: tensorrt
target: GPU
precision: fp16
requests: 2
model: aerial
