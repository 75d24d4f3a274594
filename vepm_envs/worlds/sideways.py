"""The left, right and stay actions that the squirrel and Catch's paddle share."""

from vepm_envs.compilation import rule

LEFT, RIGHT, STAY = range(3)


@rule
def move_sideways(column: int, action: int, width: int) -> int:
    """The next column. A move past either edge stays put."""
    return min(max(column + (action == RIGHT) - (action == LEFT), 0), width - 1)
