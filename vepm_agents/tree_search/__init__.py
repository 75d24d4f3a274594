"""Decision-time planning in a learnt latent space; `agent.py` is the place to start."""
