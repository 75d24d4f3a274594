"""What to do in place of the flags of RL Baselines3 Zoo's `train.py` that vepm lacks."""

_FLAGS = {
    "-tb --tensorboard-log": "TensorBoard's files are always written to the run's folder",
    "--truncate-last-trajectory": "episodes that a stop cuts short are always ended in the replay",
    "--num-threads": "a run has one thread, and vepm sweep trains one run on each core",
    "--log-interval --verbose": "progress.csv gets about 50 rows, and one each --eval-freq",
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
