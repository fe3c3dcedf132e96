# Intel Neural Compute Stick 2.
runtime: openvino
target: MYRIAD
precision: fp16
requests: 4
model: aerial
