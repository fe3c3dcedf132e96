# The shipped `aerial` bundle. The generated frames teach it the demo's rendered vehicles.
network: swiftcentre
steps: 22000
learning_rate: 0.006
scale: [0.75, 1.6]
contrast: 1.25
generated_frames: 32
val_fraction: 0.06
validations: 4
