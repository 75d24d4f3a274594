# Q-value iteration in a count model. vepm's worlds show it their features in place of a grid.
algorithm: qvi
env: vepm/SquirrelWorld-Stoch-v0
features: auto
n_envs: 8
n_timesteps: 100_000
per_env:
  vepm/*:
    env_wrapper: FactoredObservation
  vepm/Catch-v0 vepm/FourRooms-v0 FrozenLake*:
    gamma: 0.99
