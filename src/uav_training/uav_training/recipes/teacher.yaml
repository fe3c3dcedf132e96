# A teacher for `uav train --teacher`, for inputs of 960x544 to 1536x864. It needs a GPU.
network: swiftcentre-teacher
size: [1536, 864]
steps: 7000
batch: 24
learning_rate: 0.002
warmup: 0.04
compile: true
crop: 448
scale: [0.5, 1.4]
jitter: 0.15
rotation: 15
hue: 0.04
saturation: 1.8
contrast: 1.3
validations: 4
