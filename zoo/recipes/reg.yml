# The regular agent: the Q estimator and the model both shape the encoder.
extends: shared/tree_search
env: vepm/2RDO-8x8-BlueBalls-v0
encoder_shaping: joint
