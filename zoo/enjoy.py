"""Watch a run's agent in a window, or record it as a GIF with no display."""

import sys
from pathlib import Path

from zoo.cli.exits import command
from zoo.cli.flags import Parser, add_loading_flags, add_pairs_flag, at_least, file_ending_in
lazy from zoo.cli.requests import bare_env_id, check_search
lazy from zoo.recipes.values import parse_pairs
lazy from zoo.reports import playback
lazy from zoo.runs.envs import for_evaluation, import_gym_packages, make_env
lazy from zoo.runs.folder import load_run
lazy from zoo.runs.scoring import check_fits, searching_with


@command
def main(argv: list[str] | None = None) -> int:
    parser = Parser("enjoy", __doc__)
    parser.add_argument("run", type=Path, help="a run's folder")
    parser.add_argument("--env", metavar="ID", help="default: the run's own")
    add_pairs_flag(parser, "--env-kwargs", help="arguments of the env")
    parser.add_argument(
        "--gif", type=file_ending_in(".gif"), metavar="FILE", help="write this and open no window"
    )
    parser.add_argument(
        "--show-values",
        action="store_true",
        help="draw the search's action values beside the world",
    )
    parser.add_argument("--budget", type=at_least(0), metavar="N", help="default: the agent's")
    parser.add_argument("--rule", help="best_first, random or mcts (default: the agent's)")
    parser.add_argument("--episodes", type=at_least(1), default=3, help="default: 3")
    parser.add_argument("--fps", type=at_least(1), help="default: the env's")
    parser.add_argument("--seed", type=at_least(0), default=0, help="default: 0")
    add_loading_flags(parser)
    args = parser.parse_args(argv)

    check_search(args.budget, args.rule)

    env_id = args.env and bare_env_id(args.env, args.gym_packages)
    import_gym_packages(args.gym_packages)
    run = load_run(args.run, args.device)
    env_kwargs = parse_pairs(args.env_kwargs) | {"render_mode": "rgb_array"}
    config = for_evaluation(run.config, run.agent.num_timesteps, env_kwargs)
    with (
        make_env(config, env_id, **env_kwargs) as env,
        searching_with(run.agent, args.budget, args.rule),
    ):
        check_fits(run.agent, env, env_id or run.config.env)
        frames = playback.play(
            run.agent, env, args.episodes, args.seed, run.config.eval_max_steps, args.show_values
        )
        fps = args.fps or env.metadata.get("render_fps", 10)
        if args.gif:
            playback.write_gif(frames, args.gif, fps)
            print(f"Wrote {args.gif}")
        else:
            playback.show(frames, fps)
    return 0


if __name__ == "__main__":
    sys.exit(main())
