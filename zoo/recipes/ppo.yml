# Stable-Baselines3's PPO on the raw observation.
extends: shared/test_worlds
algorithm: ppo
env: vepm/2RDO-8x8-BlueBalls-v0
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
per_env:
  vepm/2RDO-16x16-*:
    n_timesteps: 640_000
    learning_rate: 3e-4
  CartPole-v1 Acrobot-v1:
    n_envs: 16
    gamma: 0.99
    n_steps: 32
    n_epochs: 10
    gae_lambda: 0.9
    activation: tanh
    ent_coef: 0.0
    n_timesteps: 192_000
