# Table 2 of Alver and Precup, "Minimal Value-Equivalent Partial Models for Scalable and Robust
# Planning in Lifelong Reinforcement Learning". Lay it over reg, ves or ves_me with --conf-file.
# The table leaves out the networks and the learning rate, which stay ours.
n_timesteps: 50_000_000  # its N_ple; Algorithm 2 calls these episodes, and we read them as steps
learning_starts: 50_000
search_budget: 20
batch_size: 128
training_search_rule: best_first
search_rule: random
exploration_initial_eps: 1.0
exploration_final_eps: 0.0
exploration_fraction: 0.02  # the first million steps

# Algorithm 2 as printed: one env, plain epsilon-greedy, and single transitions after every step.
n_envs: 1
exploration_max_repeat: 1
unroll_steps: 1
steps_per_update: 1
