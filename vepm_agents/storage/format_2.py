"""From format 1 to format 2. Each step changes its argument in place.

Format 1 grew without a new number: its earliest files lack whatever is set by `setdefault` here.
"""

import copy
from typing import Any

import numpy as np

type Tree = dict[str, Any]

_ADDED_TO_BASELINES = {"policy_kwargs": {}, "normalize": False, "stats_window_size": 100}
# What each algorithm did before it had these settings.
_ADDED_SETTINGS: dict[str, Tree] = {
    "dqn": _ADDED_TO_BASELINES
    | {"replay_buffer_class": None, "replay_buffer_kwargs": {}, "optimize_memory_usage": False},
    "ppo": _ADDED_TO_BASELINES
    | {"rollout_buffer_class": None, "rollout_buffer_kwargs": {}, "clip_range_vf": None}
    | {"target_kl": None, "use_sde": False, "sde_sample_freq": -1},
    "tree_search": {
        "select_inputs": False,
        "selection_strength": 0.13,
        "model_trust": 1.0,
        "trace_decay": 0.0,
        "cut_traces": True,
        "center_values": False,
        "consistency_loss": "absolute",
        "unrolls_per_run": 1,
        "updates_per_model_update": 1,
        "convolve_pictures": False,
    },
}


def _settings(algorithm: str, settings: Tree) -> None:
    """The hyperparameters in a model or in a run's config."""
    for name, value in _ADDED_SETTINGS.get(algorithm, {}).items():
        settings.setdefault(name, copy.copy(value))


def _model(model: Tree) -> None:
    """What `save` wrote."""
    _settings(model["algorithm"], model["settings"])
    model["env_spaces"] = model["spaces"]
    if model["algorithm"] == "tree_search":
        model.setdefault("trust", np.zeros(2))
        model.setdefault("names", None)
    if model["algorithm"] in ("dqn", "ppo"):
        counters = model["counters"]
        own = {
            name: counters.pop(name)
            for name in ("_n_calls", "exploration_rate")
            if name in counters
        }
        model |= {"attributes": own, "statistics": {}}


def _replay(replay: Tree) -> None:
    """What DQN's `save_replay_buffer` wrote."""
    replay["attributes"] = {}


def _training(state: Tree) -> None:
    """What `training_state` gave."""
    _model(state["model"])
    if (algorithm := state["model"]["algorithm"]) in ("dqn", "ppo"):
        state |= {"attributes": {}, "noise": None, "normalizer": {}}
        state["last_original_obs"] = state["last_obs"]
        if algorithm == "dqn":
            _replay(state["replay"])
        else:
            state["replay"] = None


def _checkpoint(checkpoint: Tree) -> None:
    """A run's `checkpoint.zip`."""
    _training(checkpoint["agent"])
    checkpoint.setdefault("training_seconds", 0.0)
    checkpoint["best"] = None
    for row in checkpoint["rows"]:
        row.setdefault("images", {})


def _archive(tree: Tree) -> None:
    """An archive did not say what it held, but each kind has a key of its own."""
    steps = {"weights": _model, "model": _training, "agent": _checkpoint, "timeouts": _replay}
    for key, step in steps.items():
        if key in tree:
            return step(tree)


def _config(config: Tree) -> None:
    """A run's `config.json`."""
    _settings(config["algorithm"], config["hyperparams"])
    config |= {"policy": "MlpPolicy", "continues": None, "frame_stack": 1}
    config |= {"eval_env_kwargs": {}, "eval_deterministic": True}


def _result(result: Tree) -> None:
    """A run's `result.json`."""


STEPS = {"archive": _archive, "config": _config, "result": _result}
