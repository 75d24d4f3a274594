"""What to write in place of the names, keys and flags of RL Baselines3 Zoo that vepm lacks."""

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
    "policy_kwargs": "Stable-Baselines3's algorithms take it, and this agent has settings for its sizes",
    "tensorboard_log": "TensorBoard's files are always written to the run's folder",
    "device": "use --device",
    "verbose": "all that is logged goes to progress.csv in the run's folder",
}
_FLAGS = {
    "-tb --tensorboard-log": "TensorBoard's files are always written to the run's folder",
    "--truncate-last-trajectory": "episodes that a stop cuts short are always ended in the replay",
    "--num-threads": "a run has one thread, and vepm sweep trains one run on each core",
    "--log-interval --verbose": "a run logs about 50 rows, and one at each --eval-freq, to progress.csv",
    "--n-eval-envs": "the --eval-episodes are played side by side, one env each",
    "--vec-env": "set the copies with --hyperparams n_envs:8; they step in one process",
    "-uuid --uuid": "a run's folder is named for its settings and seed, or by --run-dir",
    "-P --progress": "the progress bar is always shown",
    "--track --wandb-project-name --wandb-entity --wandb-group -tags --wandb-tags": (
        "upload a run's TensorBoard files with wandb sync"
    ),
    "-optimize --optimize-hyperparameters --optimization-log-path --n-trials --max-total-trials "
    "--no-optim-plots --n-jobs --sampler --pruner --n-startup-trials --n-evaluations --storage "
    "--study-name --trial-id": (
        "try values with vepm sweep --hyperparams gamma:0.9,0.99, which ranks them at its end"
    ),
}
TRAINING_FLAGS = {flag: way for flags, way in _FLAGS.items() for flag in flags.split()}


def agent_advice(name: str) -> str | None:
    if name.lower() in _CONTRIB:
        return f"{name} is in the package sb3-contrib: use --agent sb3_contrib:{_CONTRIB[name.lower()]}"
    if name.lower() == "her":
        return "her is a replay buffer: give it to sac, td3 or dqn as replay_buffer_class"
    return None


def key_advice(name: object, value: object) -> str | None:
    if name in _KEYS:
        return f"there is no setting {name} here: {_KEYS[str(name)]}"
    if isinstance(value, dict) and (name in ("default", "atari") or "-v" in str(name)):
        return f"the settings for {name} go at the top of the file, or under 'per_env:'"
    return None
