# The last stage of the shipped `thermal` bundle. Use it with --model set to the third's export.
# It settles the network at the camera's own size, which takes 58% of the time.
network: swiftcentre
size: [672, 544]
steps: 3000
batch: 12
learning_rate: 0.001
crop: 320
scale: [0.8, 1.8]
jitter: 0.2
hue: 0
saturation: 1
exposure: 1.3
contrast: 1.7
balance: 0.5
seed: 3
validations: 2
