# A low-rank network, fitted by likelihood.
extends: shared/neural_model_learning
algorithm: mle
