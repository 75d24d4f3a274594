"""Q-value iteration in a count model; `learner.py` is the place to start."""
