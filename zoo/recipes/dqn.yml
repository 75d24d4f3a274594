# Stable-Baselines3's DQN on the raw observation, with its defaults on any env not listed.
extends: shared/any_agent
algorithm: dqn
per_env:
  vepm/*: # tuned on Two Rooms
    n_envs: 64
    n_timesteps: 128_000
    gamma: 0.95
    net_arch: [128, 64]
    learning_rate: 1e-3
    final_learning_rate_fraction: 0.02
    buffer_size: 100_000
    learning_starts: 2_000
    batch_size: 128
    train_freq: 1
    gradient_steps: 2
    n_steps: 3
    target_update_interval: 1_000
    exploration_fraction: 0.5
    exploration_final_eps: 0.1
  vepm/2RDO-16x16-*:
    n_timesteps: 448_000
    n_steps: 1
    target_update_interval: 500
    exploration_fraction: 0.3

  # The tuned values of RL Baselines3 Zoo 2.9.2 (Raffin; MIT licence).
  CartPole-v1:
    n_timesteps: 50_000
    net_arch: [256, 256]
    learning_rate: 2.3e-3
    buffer_size: 100_000
    learning_starts: 1_000
    batch_size: 64
    train_freq: 256
    gradient_steps: 128
    target_update_interval: 10
    exploration_fraction: 0.16
    exploration_final_eps: 0.04
  Acrobot-v1 LunarLander-v3:
    n_timesteps: 100_000
    net_arch: [256, 256]
    learning_rate: 6.3e-4
    buffer_size: 50_000
    learning_starts: 0
    batch_size: 128
    train_freq: 4
    gradient_steps: -1
    target_update_interval: 250
    exploration_fraction: 0.12
    exploration_final_eps: 0.1
  MountainCar-v0:
    n_timesteps: 120_000
    gamma: 0.98
    net_arch: [256, 256]
    learning_rate: 4e-3
    buffer_size: 10_000
    learning_starts: 1_000
    batch_size: 128
    train_freq: 16
    gradient_steps: 8
    target_update_interval: 600
    exploration_fraction: 0.2
    exploration_final_eps: 0.07
