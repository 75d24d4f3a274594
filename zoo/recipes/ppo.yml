# Stable-Baselines3's PPO on the raw observation, with its defaults on any env not listed.
extends: shared/any_agent
algorithm: ppo
per_env:
  vepm/*: # tuned on Two Rooms
    n_envs: 64
    n_timesteps: 128_000
    gamma: 0.95
    n_steps: 20
    batch_size: 256
    n_epochs: 4
    activation: relu
    learning_rate: 1e-3
    final_learning_rate_fraction: 0.02
    ent_coef: 0.01
  vepm/2RDO-16x16-*:
    n_timesteps: 640_000
    learning_rate: 3e-4

  # The tuned values of RL Baselines3 Zoo 2.9.2 (Raffin; MIT licence).
  CartPole-v1:
    n_envs: 8
    n_timesteps: 100_000
    gamma: 0.98
    n_steps: 32
    batch_size: 256
    n_epochs: 20
    gae_lambda: 0.8
    learning_rate: lin_1e-3
    clip_range: lin_0.2
  Acrobot-v1:
    n_envs: 16
    n_timesteps: 1_000_000
    normalize: true
    n_steps: 256
    n_epochs: 4
    gae_lambda: 0.94
  MountainCar-v0:
    n_envs: 16
    n_timesteps: 1_000_000
    normalize: true
    n_steps: 16
    n_epochs: 4
    gae_lambda: 0.98
  LunarLander-v3:
    n_envs: 16
    n_timesteps: 1_000_000
    gamma: 0.999
    n_steps: 1_024
    n_epochs: 4
    gae_lambda: 0.98
    ent_coef: 0.01
  MiniGrid-DoorKey-5x5-v0:
    n_envs: 8
    n_timesteps: 100_000
    env_wrapper: minigrid.wrappers.FlatObsWrapper
    normalize: true
    n_steps: 128
    learning_rate: 2.5e-4
