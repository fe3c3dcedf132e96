# The second stage of the shipped `thermal` bundle. Use it with --model set to the first's export.
network: swiftcentre
size: [896, 704]
steps: 10000
learning_rate: 0.003
hue: 0
saturation: 1
exposure: 1.3
contrast: 1.7
balance: 0.4
seed: 1
validations: 1
