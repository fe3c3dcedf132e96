# A practical start on any dataset.
network: swiftcentre
epochs: 50
learning_rate: 0.006
