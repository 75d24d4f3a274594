# Stable-Baselines3's A2C, with its defaults on any env not listed.
extends: shared/any_agent
algorithm: a2c
per_env:
  # The tuned values of RL Baselines3 Zoo 2.9.2 (Raffin; MIT licence).
  CartPole-v1:
    n_envs: 8
    n_timesteps: 500_000
  Acrobot-v1:
    n_envs: 16
    n_timesteps: 500_000
    normalize: true
  MountainCar-v0:
    n_envs: 16
    n_timesteps: 1_000_000
    normalize: true
  LunarLander-v3:
    n_envs: 8
    n_timesteps: 200_000
    gamma: 0.995
    learning_rate: lin_8.3e-4
    ent_coef: 1e-5
