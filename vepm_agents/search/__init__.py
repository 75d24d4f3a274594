"""Tree search in any model. The model is a callback, so it knows no network."""

from typing import Literal

SearchRule = Literal["best_first", "random", "mcts"]
