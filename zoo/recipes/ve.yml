# A low-rank table, fitted to the values of random policies.
extends: shared/model_learning
algorithm: ve
