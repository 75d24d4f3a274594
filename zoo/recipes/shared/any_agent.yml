# What a module:Class starts from, and each of Stable-Baselines3's algorithms. Its hyperparameters
# are the class's own defaults.
extends: shared/test_worlds
env: vepm/2RDO-8x8-BlueBalls-v0
n_timesteps: 100_000
n_eval_episodes: None # as many as the run's length pays for
n_final_episodes: None
per_env:
  vepm/*: # whose copies step together, at little more than the cost of one
    n_eval_episodes: 10
    n_final_episodes: 100
  # As in RL Baselines3 Zoo: with a partial view, the likeliest action often repeats for ever.
  MiniGrid-* BabyAI-*:
    eval_deterministic: false
