# The CartPole protocol of "Reproducibility study of the Value Equivalence principle for Model Based
# Reinforcement Learning" and its public code. Lay it over ve_neural or mle_neural with --conf-file.
# The optimisers and the length of Double DQN's run stay ours.
n_timesteps: 1_000_000
gamma: 0.99
rank: 10
model_width: 256
value_width: 128
n_values: 5
dqn_buffer_size: 1_000_000
checkpoint: best
