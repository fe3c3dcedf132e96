# The shipped `thermal` bundle. A 16-bit frame arrives stretched, so contrast varies widely.
network: swiftcentre
size: [800, 640]
steps: 15000
learning_rate: 0.006
hue: 0
saturation: 1
exposure: 1.3
contrast: 1.7
balance: 0.6
validations: 3
