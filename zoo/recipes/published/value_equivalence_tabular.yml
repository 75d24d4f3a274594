# The tabular protocol of "Reproducibility study of the Value Equivalence principle for Model Based
# Reinforcement Learning" and its public code. Lay it over ve or mle with --conf-file.
# The learning rate and fit_steps stay ours.
n_timesteps: 1_000_000
gamma: 0.99
rank: 40
n_values: 10
init_scale: 1.0
balanced_policies: false
mean_value_weight: 0.0
