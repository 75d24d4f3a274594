"""The algorithms that saved files and recipes may name. A file never chooses what is imported."""

import pkgutil

from vepm_agents.settings import Settings
from vepm_envs.choices import check_choice
lazy from vepm_agents.base.storable import StorableAgent

# Name: (its settings, its class). Settings live apart so that checking them needs no torch.
ALGORITHMS = {
    "tree_search": ("tree_search.settings:TreeSearchSettings", "tree_search.agent:TreeSearchAgent"),
    "qvi": ("qvi.settings:QValueIterationSettings", "qvi.agent:QValueIteration"),
    "ve": ("model_learning.settings:ModelLearnerSettings", "model_learning.agent:VEModelLearner"),
    "mle": ("model_learning.settings:MLESettings", "model_learning.agent:MLEModelLearner"),
    "dqn": ("baselines.settings:DQNSettings", "baselines.agents:DQN"),
    "ppo": ("baselines.settings:PPOSettings", "baselines.agents:PPO"),
}


def settings_class(algorithm: str) -> type[Settings]:
    check_choice("algorithm", algorithm, ALGORITHMS)
    return pkgutil.resolve_name(f"vepm_agents.{ALGORITHMS[algorithm][0]}")


def agent_class(algorithm: str) -> type[StorableAgent]:
    check_choice("algorithm", algorithm, ALGORITHMS)
    return pkgutil.resolve_name(f"vepm_agents.{ALGORITHMS[algorithm][1]}")
