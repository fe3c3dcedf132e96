# The shipped `aerial-accurate` bundle. Use it with --model aerial.
network: swiftcentre
size: [1536, 864]
steps: 8000
learning_rate: 0.004
crop: 320
scale: [0.65, 1.3]
contrast: 1.25
generated_frames: 32
val_fraction: 0.06
validations: 2
