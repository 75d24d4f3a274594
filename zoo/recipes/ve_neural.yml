# A low-rank network, fitted to random value networks.
extends: shared/neural_model_learning
algorithm: ve
