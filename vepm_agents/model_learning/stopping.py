"""How a callback stops a fit, which takes no env steps that `on_step` would see."""

from collections.abc import Callable

from stable_baselines3.common.callbacks import BaseCallback, CallbackList

Poll = Callable[[], None]
"""Is called every few milliseconds of a fit or a plan, and may raise to stop it."""


class FitStopped(Exception):
    """A callback's `on_fit_step` returned False."""


def poll_of(callback: BaseCallback) -> Poll:
    hooks = _hooks(callback)

    def poll() -> None:
        if any(hook() is False for hook in hooks):
            raise FitStopped

    return poll


def _hooks(callback: BaseCallback) -> list[Callable[[], bool]]:
    if isinstance(callback, CallbackList):
        return [hook for each in callback.callbacks for hook in _hooks(each)]
    return [callback.on_fit_step] if hasattr(callback, "on_fit_step") else []
