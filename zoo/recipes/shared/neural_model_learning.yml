# What the neural model learners have in common. Their planner takes env steps beyond n_timesteps.
model: neural
env: vepm/CartPole-v0
n_envs: 32
n_timesteps: 200_000
eval_freq: 1_000_000_000  # there is nothing to test before the fit, unless refit_freq is set
per_env:
  vepm/*:
    n_timesteps: 1_000_000
