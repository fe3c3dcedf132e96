# The shipped `aerial-accurate` bundle. Use it with --model aerial.
network: swiftcentre
size: [1536, 864]
steps: 5000
learning_rate: 0.003
crop: 320
scale: [0.65, 1.3]
jitter: 0.2
hue: 0.04
saturation: 2
contrast: 1.4
balance: 0.35
generated_frames: 32
val_fraction: 0.06
validations: 4
