# Any processor, where OpenVINO is not installed.
runtime: onnxruntime
target: CPU
precision: fp32
requests: 2
model: aerial
