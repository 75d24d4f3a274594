# Stable-Baselines3's DDPG, with td3's noise.
extends: td3
algorithm: ddpg
