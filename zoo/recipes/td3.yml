# Stable-Baselines3's TD3. By default it would not explore, so it gets RL Baselines3 Zoo's noise.
extends: sac
algorithm: td3
noise_type: normal
noise_std: 0.1
