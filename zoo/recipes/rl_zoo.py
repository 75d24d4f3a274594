"""What to write in place of the agents and keys of RL Baselines3 Zoo that vepm lacks."""

_CONTRIB = {
    "ars": "ARS",
    "crossq": "CrossQ",
    "ppo_lstm": "RecurrentPPO",
    "qrdqn": "QRDQN",
    "tqc": "TQC",
    "trpo": "TRPO",
}
_KEYS = {
    "callback": "override learn in a subclass, and name that as module:Class",
    "monitor_kwargs": "add stable_baselines3.common.monitor.Monitor to env_wrapper",
    "vec_env_wrapper": "use env_wrapper, frame_stack or normalize",
    "normalize_kwargs": "give them as normalize: {norm_reward: false}",
    "normalize": "Stable-Baselines3's algorithms take it, and this agent does not",
    "policy_kwargs": "Stable-Baselines3's algorithms take it, and this agent does not",
    "tensorboard_log": "TensorBoard's files are always written to the run's folder",
    "device": "use --device",
    "verbose": "all that is logged goes to progress.csv in the run's folder",
}


def agent_advice(name: str) -> str | None:
    if name.lower() in _CONTRIB:
        return f"{name} is in sb3-contrib: use --agent sb3_contrib:{_CONTRIB[name.lower()]}"
    if name.lower() == "her":
        return "her is a replay buffer: give it to sac, td3 or dqn as replay_buffer_class"
    return None


def key_advice(name: object, value: object) -> str | None:
    if name in _KEYS:
        return f"there is no setting {name} here: {_KEYS[str(name)]}"
    if isinstance(value, dict) and (name in ("default", "atari") or "-v" in str(name)):
        return f"the settings for {name} go at the top of the file, or under 'per_env:'"
    return None
