# A low-rank table, fitted by likelihood. Its planner's values are linear in k-means features.
extends: mle
model: linear
