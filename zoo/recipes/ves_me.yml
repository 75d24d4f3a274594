# Value-only encoder shaping, trained on multiple environments: balls of four colours.
extends: shared/tree_search
env: vepm/2RDO-8x8-MixedBalls-v0
encoder_shaping: value
