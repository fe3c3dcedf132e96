# The default with --model, which supplies the network and its size.
network: swiftcentre
epochs: 20
learning_rate: 0.001
