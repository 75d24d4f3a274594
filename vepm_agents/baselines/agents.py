"""Stable-Baselines3's algorithms, with checked settings and files that hold no pickle."""

import stable_baselines3 as sb3
from gymnasium import spaces

from vepm_agents.baselines import settings
from vepm_agents.baselines.stored import StoredBaseline

__all__ = ["A2C", "DDPG", "DQN", "PPO", "SAC", "TD3"]


class A2C(StoredBaseline, sb3.A2C):
    """Advantage actor-critic, for any actions. Its hyperparameters are `A2CSettings`."""

    algorithm, settings_type = "a2c", settings.A2CSettings


class DDPG(StoredBaseline, sb3.DDPG):
    """Deep deterministic policy gradient, for Box actions. See `DDPGSettings`."""

    algorithm, settings_type = "ddpg", settings.DDPGSettings
    action_spaces = (spaces.Box,)


class DQN(StoredBaseline, sb3.DQN):
    """Deep Q-learning, for discrete actions. Its hyperparameters are `DQNSettings`."""

    algorithm, settings_type = "dqn", settings.DQNSettings
    action_spaces = (spaces.Discrete,)


class PPO(StoredBaseline, sb3.PPO):
    """Proximal policy optimisation, for any actions. Its hyperparameters are `PPOSettings`."""

    algorithm, settings_type = "ppo", settings.PPOSettings


class SAC(StoredBaseline, sb3.SAC):
    """Soft actor-critic, for Box actions. Its hyperparameters are `SACSettings`."""

    algorithm, settings_type = "sac", settings.SACSettings
    action_spaces = (spaces.Box,)
    fixed_settings = (*StoredBaseline.fixed_settings, "ent_coef")


class TD3(StoredBaseline, sb3.TD3):
    """Twin delayed DDPG, for Box actions. Its hyperparameters are `TD3Settings`."""

    algorithm, settings_type = "td3", settings.TD3Settings
    action_spaces = (spaces.Box,)


# Stable-Baselines3's class: ours. There a DDPG is a TD3, so it comes first.
STOCK: dict[type, type[StoredBaseline]] = {
    ours.__bases__[1]: ours for ours in (A2C, DDPG, DQN, PPO, SAC, TD3)
}
