# Jetson Orin Nano, NX and AGX.
runtime: tensorrt
target: GPU
precision: int8
requests: 2
dla: -1  # a DLA core (0 or 1) instead of the GPU; needs precision fp16
model: aerial
