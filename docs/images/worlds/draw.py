"""Redraws the manual's pictures of the worlds: `python docs/images/worlds/draw.py`."""

from pathlib import Path

import gymnasium as gym
import numpy as np
from PIL import Image

import vepm_envs
from vepm_agents.tabular import solve
from vepm_envs.wrappers import StateIndexObservation

HERE = Path(__file__).parent


def frames_of_optimal_play(world: str, seed: int, most_steps: int) -> list[Image.Image]:
    env = gym.make(f"vepm/{world}-v0", render_mode="rgb_array", max_episode_steps=most_steps)
    mdp = vepm_envs.model(env)
    policy = solve(mdp, gamma=0.95).policy
    env = StateIndexObservation(env, list(mdp.features))
    state, _ = env.reset(seed=seed)
    frames, ended = [Image.fromarray(env.render())], False
    while not ended:
        state, _, terminated, truncated, _ = env.step(policy[state])
        frames.append(Image.fromarray(env.render()))
        ended = terminated or truncated
    return frames


def save_animation(name: str, frames: list[Image.Image], milliseconds: int) -> None:
    # One palette for all frames, or the colours flicker.
    palette = Image.fromarray(np.vstack(frames)).quantize(255, Image.Quantize.MAXCOVERAGE)
    frames = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
    durations = [milliseconds] * (len(frames) - 1) + [1000]
    frames[0].save(HERE / name, save_all=True, append_images=frames[1:], duration=durations, loop=0)


def save_still(name: str, world: str, **features: float) -> None:
    env = gym.make(f"vepm/{world}-v0", render_mode="rgb_array")
    env.reset(seed=0, options={"features": features})
    Image.fromarray(env.render()).save(HERE / name, optimize=True)


if __name__ == "__main__":
    save_animation("squirrel.gif", frames_of_optimal_play("SquirrelWorld-Stoch", 85, 100), 400)
    save_animation("two-rooms.gif", frames_of_optimal_play("2RDO-8x8-BlueBalls", 0, 50), 300)
    save_animation("catch.gif", frames_of_optimal_play("Catch", 0, 29), 150)
    save_animation("four-rooms.gif", frames_of_optimal_play("FourRooms", 0, 30), 200)
    save_still("two-rooms-hazards.png", "2RDO-8x8-Hazards")
    save_still("cartpole.png", "CartPole", x=-0.6, angle=0.15)
