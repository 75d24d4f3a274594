# Stable-Baselines3's DQN on the raw observation.
extends: shared/test_worlds
algorithm: dqn
env: vepm/2RDO-8x8-BlueBalls-v0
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
per_env:
  vepm/2RDO-16x16-*:
    n_timesteps: 448_000
    n_steps: 1
    target_update_interval: 500
    exploration_fraction: 0.3
  CartPole-v1 Acrobot-v1:
    n_envs: 16
    gamma: 0.99
    gradient_steps: 1
    n_steps: 5
    target_update_interval: 500
    exploration_fraction: 0.2
    exploration_final_eps: 0.05
    n_timesteps: 192_000
