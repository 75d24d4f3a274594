# A low-rank table, fitted to k-means features, over which its planner's values are linear.
extends: ve
model: linear
