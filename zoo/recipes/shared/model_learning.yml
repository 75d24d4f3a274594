# What the tabular and linear model learners have in common. n_timesteps is the size of the data.
env: vepm/Catch-v0
n_envs: 8
n_timesteps: 200_000
eval_freq: 1_000_000_000  # there is nothing to test before the fit, unless refit_freq is set
per_env:
  vepm/*:
    env_wrapper: FactoredObservation
    n_envs: 500
    n_timesteps: 1_000_000
  vepm/Catch-v0 vepm/FourRooms-v0: # tuned on Catch, where stopping early also plans better
    fit_steps: 200
    n_rounds: 120
