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
learning_rate: 1e-3
ent_coef: 0.01
