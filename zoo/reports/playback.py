"""Pictures of an agent at play."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image, ImageDraw, ImageFont
lazy import pygame

from vepm_envs.errors import InputError
from zoo.runs.scoring import Actor, searches

MAX_GIF_FRAMES, MAX_GIF_PIXELS = 5_000, 2**31
_PANEL_WIDTH, _ROW_HEIGHT, _MARGIN = 230, 46, 14
_PAPER, _INK, _FAINT, _CHOSEN = "#20242b", "#eceff4", "#6b7587", "#5fd38d"


def play(
    agent: Any, env: gym.Env, n_episodes: int, seed: int, max_steps: int, show_values: bool
) -> Iterator[Image.Image]:
    """A frame for every state. `max_steps` applies only to an env with no time limit."""
    if show_values and not searches(agent):
        raise InputError(f"a {agent.algorithm} agent does not search, so it has no values to show")
    rng = np.random.default_rng(seed)
    limit = (env.spec and env.spec.max_episode_steps) or max_steps
    names = _action_names(env) if show_values else []

    def frame(values: np.ndarray | None) -> Image.Image:
        world = Image.fromarray(np.asarray(env.render()))
        return _with_values(world, names, values) if show_values else world

    for episode in range(n_episodes):
        obs, _ = env.reset(seed=None if episode else seed)
        rewards: list[float] = []
        done, actor = False, Actor(agent, rng)
        while not done and len(rewards) < limit:
            if show_values:
                values = agent.plan(obs, rng)
                action = values.argmax() + agent.action_space.start
            else:
                values, action = None, actor(obs)[()]
            yield frame(values)
            obs, reward, terminated, truncated, _ = env.step(action)
            rewards.append(float(reward))
            done = terminated or truncated
        yield frame(None)
        print(f"Episode {episode + 1}: return {sum(rewards):g} in {len(rewards)} steps")


def write_gif(frames: Iterable[Image.Image], path: Path, fps: int) -> None:
    kept: list[Image.Image] = []
    for frame in frames:
        if len(kept) >= min(MAX_GIF_FRAMES, MAX_GIF_PIXELS // (frame.width * frame.height)):
            raise InputError(f"a GIF holds at most {len(kept):,} of these frames: lower --episodes")
        kept.append(frame.quantize())
    path.parent.mkdir(parents=True, exist_ok=True)
    kept[0].save(path, save_all=True, append_images=kept[1:], duration=1000 / fps, loop=0)


def show(frames: Iterable[Image.Image], fps: int) -> None:
    """Until the frames end or the window is closed."""
    try:
        pygame.display.init()
        # With no display SDL quietly draws to nowhere, which is right only if it was asked to.
        if (
            pygame.display.get_driver() in ("offscreen", "dummy")
            and "SDL_VIDEODRIVER" not in os.environ
        ):
            raise pygame.error("there is no display")
        pygame.display.set_caption("vepm")
        clock, window = pygame.time.Clock(), None
        for frame in frames:
            window = window or pygame.display.set_mode(frame.size)
            window.blit(pygame.image.frombytes(frame.tobytes(), frame.size, "RGB"), (0, 0))
            pygame.display.flip()
            clock.tick(fps)
            if any(event.type == pygame.QUIT for event in pygame.event.get()):
                return
    except pygame.error as error:
        raise InputError(f"cannot open a window ({error}): use --gif FILE") from None
    finally:
        pygame.display.quit()


def _action_names(env: gym.Env) -> list[str]:
    space: Any = env.action_space
    # Minigrid's convention: `actions` is an enum.
    named = {a.value: a.name for a in getattr(env.unwrapped, "actions", ()) if hasattr(a, "name")}
    return [named.get(a, f"action {a}") for a in range(space.start, space.start + space.n)]


def _with_values(world: Image.Image, names: list[str], values: np.ndarray | None) -> Image.Image:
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
