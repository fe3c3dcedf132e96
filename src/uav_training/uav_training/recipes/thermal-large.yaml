# The third stage of the shipped `thermal` bundle. Use it with --model set to the second's export.
# The earlier stages miss buses and lorries seen from low down, which their crops cannot hold.
network: swiftcentre
size: [896, 704]
steps: 7000
batch: 8
learning_rate: 0.002
crop: 384
scale: [0.6, 2.0]
jitter: 0.25
hue: 0
saturation: 1
exposure: 1.3
contrast: 1.7
balance: 0.7
seed: 2
validations: 2
