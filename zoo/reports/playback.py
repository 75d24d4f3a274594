"""An agent at play, and pictures of it."""

from collections.abc import Iterable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from stable_baselines3.common.utils import set_random_seed

from vepm_envs.errors import InputError
from zoo.runs.scoring import Actor, searches

_PANEL_WIDTH, _ROW_HEIGHT, _MARGIN = 230, 46, 14
_PAPER, _INK, _FAINT, _CHOSEN = "#20242b", "#eceff4", "#6b7587", "#5fd38d"

type Values = np.ndarray | None


def play(
    agent: Any,
    env: gym.Env,
    n_episodes: int,
    seed: int,
    max_steps: int,
    deterministic: bool,
    with_values: bool,
) -> Iterator[Values]:
    """Pause in every state, giving the search's action values if asked and the episode goes on.

    `max_steps` applies only to an env with no time limit.
    """
    if with_values and not searches(agent):
        raise InputError(f"a {agent.algorithm} agent does not search, so it has no values to show")
    set_random_seed(seed % 2**32)  # for an agent or env that draws from the global generators
    rng, returns = np.random.default_rng(seed), []
    limit = (env.spec and env.spec.max_episode_steps) or max_steps
    for episode in range(n_episodes):
        obs, _ = env.reset(seed=None if episode else seed)
        total, steps, done, actor = 0.0, 0, False, Actor(agent, env, rng, deterministic)
        while not done and steps < limit:
            if with_values:
                values = agent.plan(obs, rng)
                action = agent.actions_of(values.argmax())
            else:
                values, action = None, actor(obs)
            yield values
            obs, reward, terminated, truncated, _ = env.step(action)
            total, steps, done = total + float(reward), steps + 1, terminated or truncated
        yield None
        returns.append(total)
        cut = "" if done else ", cut at eval_max_steps"
        print(f"Episode {episode + 1}: return {total:g} in {steps} steps{cut}")
    if n_episodes > 1:
        print(f"Mean return {np.mean(returns):g}, standard deviation {np.std(returns):g}")


def frames(env: gym.Env, states: Iterable[Values], with_values: bool) -> Iterator[Image.Image]:
    """A picture of `env` at each pause of `play`."""
    if "rgb_array" not in env.metadata.get("render_modes", ()):
        raise InputError(f"{env.unwrapped} has no render mode rgb_array: use --no-render")
    names = _action_names(env) if with_values else []
    for values in states:
        if (picture := np.asarray(env.render())).dtype != np.uint8:
            raise InputError(f"{env.unwrapped} must render an array of uint8, not {picture.dtype}")
        world = Image.fromarray(picture).convert("RGB")
        yield _with_values(world, names, values) if with_values else world


def _action_names(env: gym.Env) -> list[str]:
    space: Any = env.action_space
    # Minigrid's convention: `actions` is an enum.
    named = {a.value: a.name for a in getattr(env.unwrapped, "actions", ()) if hasattr(a, "name")}
    return [named.get(a, f"action {a}") for a in range(space.start, space.start + space.n)]


def _with_values(world: Image.Image, names: list[str], values: Values) -> Image.Image:
    """`world` beside a bar for each action. Bars span the values shown, since those lie close."""
    height = max(world.height, _ROW_HEIGHT * (len(names) + 1) + _MARGIN)
    canvas = Image.new("RGB", (world.width + _PANEL_WIDTH, height), _PAPER)
    canvas.paste(world, (0, (height - world.height) // 2))
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(15)
    left, right = world.width + _MARGIN, canvas.width - _MARGIN
    draw.text(
        (left, _MARGIN),
        "episode over" if values is None else "action values from search",
        _INK,
        font,
    )
    if values is not None:
        lengths = 0.2 + 0.8 * (values - values.min()) / (np.ptp(values) or 1)
        for row, (name, value, length) in enumerate(zip(names, values, lengths, strict=True)):
            top = _MARGIN + _ROW_HEIGHT * (row + 0.8)
            draw.text((left, top), name, _INK, font)
            draw.text((right, top), f"{value:.3f}", _INK, font, anchor="ra")
            bar = (left, top + 22, left + length * (right - left), top + 32)
            draw.rectangle(bar, _CHOSEN if row == values.argmax() else _FAINT)
    return canvas
