# MinimalAgent, whose defaults are for any env. Below is only what defines a task on vepm's worlds.
extends: shared/test_worlds
algorithm: minimal
env: vepm/2RDO-8x8-BlueBalls-v0
n_envs: 4
n_timesteps: 100_000
per_env:
  vepm/2RDO-* vepm/SquirrelWorld-*:
    gamma: 0.95
    n_timesteps: 32_000
  vepm/2RDO-8x8-Hazards-v0:
    n_timesteps: 64_000
  vepm/2RDO-16x16-RandomGoal-v0 vepm/2RDO-16x16-Hazards-v0:
    n_timesteps: 320_000
  vepm/SquirrelWorld-*:
    n_timesteps: 40_000
    env_wrapper: FactoredObservation
