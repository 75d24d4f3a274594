# The worlds on which Alver and Precup test transfer, for the size trained on.
per_env:
  vepm/2RDO-8x8-*Balls-v0 vepm/2RDO-8x8-*Boxes-v0 vepm/2RDO-8x8-NoObstacles-v0:
    eval_envs:
      - vepm/2RDO-8x8-BlueBalls-v0
      - vepm/2RDO-8x8-NoObstacles-v0
      - vepm/2RDO-8x8-RedBalls-v0
      - vepm/2RDO-8x8-GreyBalls-v0
      - vepm/2RDO-8x8-RedBoxes-v0
      - vepm/2RDO-8x8-GreyBoxes-v0
  vepm/2RDO-16x16-*Balls-v0 vepm/2RDO-16x16-*Boxes-v0 vepm/2RDO-16x16-NoObstacles-v0:
    eval_envs:
      - vepm/2RDO-16x16-BlueBalls-v0
      - vepm/2RDO-16x16-NoObstacles-v0
      - vepm/2RDO-16x16-RedBalls-v0
      - vepm/2RDO-16x16-GreyBalls-v0
      - vepm/2RDO-16x16-RedBoxes-v0
      - vepm/2RDO-16x16-GreyBoxes-v0
