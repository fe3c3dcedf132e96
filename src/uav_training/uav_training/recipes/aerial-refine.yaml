# The second stage of the shipped `aerial` bundle. Use it with --model set to the first's export.
# The first stage begins to overfit, so this one varies its images more and repeats rare ones less.
network: swiftcentre
steps: 5000
learning_rate: 0.005
weight_decay: 0.1
mosaic: 0.9
scale: [0.65, 1.45]
jitter: 0.25
hue: 0.06
saturation: 2.2
exposure: 1.6
contrast: 1.5
balance: 0.3
generated_frames: 32
val_fraction: 0.06
validations: 2
