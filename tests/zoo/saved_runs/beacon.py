"""An env with a Dict observation, for the stored runs that have one."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Beacon(gym.Env):
    """Pays 1 for the action that `light` names. `drift` is noise."""

    observation_space = spaces.Dict(
        {"light": spaces.Discrete(3), "drift": spaces.Box(-1, 1, (2,), np.float32)}
    )
    action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._observe(), {}

    def step(self, action):
        reward = float(action == self.light)
        return self._observe(), reward, False, False, {}

    def _observe(self):
        self.light = int(self.np_random.integers(3))
        return {"light": self.light, "drift": self.np_random.uniform(-1, 1, 2).astype(np.float32)}


gym.register("Beacon-v0", Beacon, max_episode_steps=10)
