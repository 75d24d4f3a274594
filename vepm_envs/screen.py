"""Rendering a world's states in the mode that the user asked for."""

from typing import Any

import numpy as np
lazy import pygame

from vepm_envs.world import World


class Screen:
    """Renders states, and owns the window in `human` mode."""

    def __init__(self, render_mode: str | None) -> None:
        self._render_mode = render_mode
        self._clock: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_clock": None}

    def render(self, world: World, states: np.ndarray) -> tuple[Any, ...] | None:
        """A frame for each of `states`, or None. The window shows the first of them."""
        if self._render_mode == "rgb_array":
            return tuple(map(world.picture, states))
        if self._render_mode == "ansi":
            return tuple(map(world.text, states))
        if self._render_mode == "human":
            self._show(world, states[0])
        return None

    def close(self) -> None:
        if self._clock is not None:
            pygame.display.quit()
            self._clock = None

    def _show(self, world: World, state: np.ndarray) -> None:
        surface = pygame.surfarray.make_surface(world.picture(state).swapaxes(0, 1))
        window = pygame.display.get_surface()
        if window is None or window.get_size() != surface.get_size():
            pygame.display.init()
            pygame.display.set_caption(type(world).__name__)
            window = pygame.display.set_mode(surface.get_size())
        self._clock = self._clock or pygame.time.Clock()
        window.blit(surface, (0, 0))
        pygame.event.pump()
        pygame.display.flip()
        self._clock.tick(world.render_fps)
