# A low-rank table, fitted to the values of its own plans.
extends: ve
value_set: iterated
rank: 5
