# Value-only encoder shaping: the model's gradients stop at the encoder.
extends: shared/tree_search
env: vepm/2RDO-8x8-BlueBalls-v0
encoder_shaping: value
