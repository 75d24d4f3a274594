# Section 3.2 and Table 11 of "Reproducibility study of the Value Equivalence principle for Model
# Based Reinforcement Learning". Lay it over ve_linear or mle_linear with --conf-file.
n_timesteps: 1_000_000
gamma: 0.99
rank: 40
n_features: 50
init_scale: 1.0
learning_rate: 5e-2  # Grimm et al. give 5e-5
planner: double_dqn
dqn_learning_rate: 1e-3
dqn_buffer_size: 10_000
dqn_steps: 1_000_000
dqn_steps_per_update: 2
