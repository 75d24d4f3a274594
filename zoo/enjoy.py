"""Watch a run's agent in a window, record it as a GIF or an MP4, or only print its returns."""

import argparse
import sys
from typing import Any

lazy import gymnasium as gym

from zoo.cli.exits import command
from zoo.cli.flags import Parser, add_pairs_flag, add_run_flags, at_least, file_ending_in
lazy from vepm_envs.errors import InputError
lazy from zoo.cli.requests import bare_env_id, check_search, open_run
lazy from zoo.recipes.config import RunConfig
lazy from zoo.recipes.values import parse_pairs
lazy from zoo.reports import films, playback
lazy from zoo.runs.envs import for_evaluation, make_env
lazy from zoo.runs.scoring import check_fits, searching_with
lazy from zoo.runs.stored_paths import texts_of

_FLAGS_OF_RL_ZOO = {
    "--algo --agent -f --folder --exp-id": "name the run's folder, as in vepm enjoy runs/NAME",
    "-n --n-timesteps": "it plays whole episodes, as many as --episodes says",
    "--load-checkpoint --load-last-checkpoint": "it opens the run's latest model, or --load-best",
    "--n-envs --num-threads": "it plays one env; vepm evaluate plays many side by side",
    "--norm-reward": "the returns that it prints are always the env's own",
    "--reward-log": "vepm evaluate --json prints the scores as data",
    "--custom-objects": "a run's files hold no pickled objects to replace",
    "-o --output-folder": "name the file with --mp4 or --gif",
    "--verbose -P --progress": "it prints a line for each episode",
}


@command
def main(argv: list[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    check_search(args.budget, args.rule)
    if args.show_values and (args.no_render or args.stochastic):
        raise InputError("--show-values goes with neither --no-render nor --stochastic")
    if args.mp4:
        films.check_mp4_support()

    env_id = args.env and bare_env_id(args.env, args.gym_packages)
    env_kwargs = parse_pairs(args.env_kwargs)
    env_kwargs |= {} if args.no_render else {"render_mode": "rgb_array"}
    run = open_run(args)
    agent, config = run.agent, for_evaluation(run.config, run.agent.num_timesteps, env_kwargs)
    deterministic = args.deterministic or (config.eval_deterministic and not args.stochastic)
    with (
        _open_env(config, env_id, texts_of(run.config), env_kwargs) as env,
        searching_with(agent, args.budget, args.rule),
    ):
        check_fits(agent, env, env_id or config.env)
        states = playback.play(
            agent,
            env,
            args.episodes,
            args.seed,
            config.eval_max_steps,
            deterministic,
            args.show_values,
        )
        frames = playback.frames(env, states, args.show_values)
        fps = args.fps or env.metadata.get("render_fps") or 10
        if args.no_render:
            for _ in states:
                pass
        elif file := args.gif or args.mp4:
            (films.write_gif if args.gif else films.write_mp4)(frames, file, fps)
            print(f"Wrote {file}")
        else:
            films.show(frames, fps)
    return 0


def _open_env(
    config: RunConfig, env_id: str | None, stored: set[str], env_kwargs: dict[str, Any]
) -> gym.Env:
    try:
        return make_env(config, env_id, stored, **env_kwargs)
    except InputError as error:
        if "'render_mode'" not in str(error):
            raise
        raise InputError(f"{env_id or config.env} takes no render_mode: use --no-render") from error


def _parser() -> argparse.ArgumentParser:
    instead = {flag: way for flags, way in _FLAGS_OF_RL_ZOO.items() for flag in flags.split()}
    parser = Parser("enjoy", __doc__, instead=instead)
    add_run_flags(parser)
    parser.add_argument("--env", metavar="ID", help="default: the run's own")
    add_pairs_flag(parser, "--env-kwargs", help="arguments of the env")
    output = parser.add_mutually_exclusive_group()
    for kind in "gif", "mp4":
        output.add_argument(
            f"--{kind}",
            type=file_ending_in(f".{kind}"),
            metavar="FILE",
            help="write this and open no window",
        )
    output.add_argument("--no-render", action="store_true", help="only print the returns")
    parser.add_argument(
        "--show-values",
        action="store_true",
        help="draw the search's action values beside the world",
    )
    acting = parser.add_mutually_exclusive_group()
    acting.add_argument("--stochastic", action="store_true", help="sample from the policy")
    acting.add_argument(
        "--deterministic", action="store_true", help="take its best action (default: as evaluated)"
    )
    parser.add_argument("--budget", type=at_least(0), metavar="N", help="default: the agent's")
    parser.add_argument("--rule", help="best_first, random or mcts (default: the agent's)")
    parser.add_argument("--episodes", type=at_least(1), default=3, help="default: 3")
    parser.add_argument("--fps", type=at_least(1), help="default: the env's")
    parser.add_argument("--seed", type=at_least(0), default=0, help="default: 0")
    return parser


if __name__ == "__main__":
    sys.exit(main())
