# A low-rank table, fitted to the values of its own plans.
extends: ve
value_set: iterated
rank: 5
per_env:
  vepm/Catch-v0 vepm/FourRooms-v0:
    fit_steps: 1_200
