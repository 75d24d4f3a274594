# Stable-Baselines3's SAC, with its defaults. It needs continuous actions.
extends: shared/any_agent
algorithm: sac
env: Pendulum-v1
per_env:
  Pendulum-v1:
    n_timesteps: 20_000
