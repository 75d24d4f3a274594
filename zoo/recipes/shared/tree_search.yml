# What reg, ves and ves_me have in common. Every other hyperparameter is TreeSearchAgent's default.
extends: shared/test_worlds
algorithm: tree_search
n_envs: 64
n_timesteps: 64_000
per_env:
  vepm/2RDO-16x16-*:
    n_timesteps: 128_000
