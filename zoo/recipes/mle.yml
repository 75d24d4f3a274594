# A low-rank table, fitted by likelihood.
extends: shared/model_learning
algorithm: mle
