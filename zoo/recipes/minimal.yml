# Value-only shaping with a learnt selection of inputs, trained on one environment.
extends: shared/test_worlds
algorithm: tree_search
env: vepm/2RDO-8x8-BlueBalls-v0
n_envs: 16
n_timesteps: 192_000
select_inputs: true
convolve_pictures: true
search_rule: best_first
model_trust: auto
gamma: 0.99
trace_decay: 0.8
cut_traces: false
batch_size: 36
unrolls_per_run: 2
center_values: true
input_decay: 0.5
consistency_loss: squared
updates_per_model_update: 2
exploration_final_eps: 0.01
exploration_fraction: 0.4
per_env:
  vepm/2RDO-* vepm/SquirrelWorld-*:
    n_envs: 64
    gamma: 0.95
    # Where only a goal pays, returns through random actions hide the shortest way to it.
    cut_traces: true
    batch_size: 64
    unrolls_per_run: 1
    exploration_final_eps: 0.05
    exploration_fraction: 0.5
  vepm/2RDO-8x8-*:
    n_timesteps: 32_000
  vepm/2RDO-16x16-*:
    n_timesteps: 96_000
  vepm/2RDO-8x8-RandomGoal-v0:
    n_timesteps: 128_000
  vepm/2RDO-8x8-Hazards-v0:
    n_timesteps: 192_000
  vepm/2RDO-16x16-RandomGoal-v0 vepm/2RDO-16x16-Hazards-v0:
    n_timesteps: 960_000
  vepm/SquirrelWorld-*:
    n_timesteps: 320_000
    # Chance rules here, so average over more steps. Holding an action only feeds the hawk.
    buffer_size: 400_000
    batch_size: 128
    steps_per_update: 64
    learning_rate: 4e-3
    input_decay: 0.1
    exploration_max_repeat: 1
    env_wrapper: FactoredObservation
    env_kwargs: {random_start: true} # from the usual start, exploration all but never finds the nut
  vepm/SquirrelWorld-Det-v0:
    eval_envs: vepm/SquirrelWorld-Det-v0
  vepm/SquirrelWorld-Stoch-v0:
    eval_envs: vepm/SquirrelWorld-Stoch-v0
  FrozenLake* Taxi-*: # a start for any env of small, exact moves towards a goal
    cut_traces: true
    batch_size: 64
    unrolls_per_run: 1
    input_decay: 0.1
    exploration_max_repeat: 1
    exploration_final_eps: 0.05
    exploration_fraction: 0.5
  Taxi-*:
    gamma: 0.95
