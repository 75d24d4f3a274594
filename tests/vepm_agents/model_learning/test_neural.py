"""The neural learners, against autograd and a world whose values are known."""

import io

import gymnasium as gym
import numpy as np
import pytest
import torch

from vepm_agents import MLEModelLearner, Transitions, VEModelLearner, load
from vepm_agents.model_learning.losses import neural_mle_loss, neural_ve_loss
from vepm_agents.model_learning.neural.double_dqn import DoubleDQN, Experience
from vepm_agents.model_learning.neural.q_network import QNetwork, as_inputs
from vepm_agents.model_learning.neural.values import learnt_values
from vepm_agents.model_learning.settings import ModelLearnerSettings

SMALL = {
    **{"model": "neural", "model_width": 16, "value_width": 32, "gamma": 0.5, "seed": 0},
    **{"fit_steps": 300, "learning_rate": 0.02, "batch_size": 32, "n_values": 3, "n_rounds": 2},
    **{"dqn_steps": 3_200, "dqn_steps_per_update": 4, "dqn_batch_size": 32, "n_checkpoints": 5},
    **{"n_validation_episodes": 1, "validation_max_steps": 10},
}


class Switch(gym.Env):
    """Pays its state, which the action sets to 0 or 1. A second feature never changes."""

    observation_space = gym.spaces.Box(0, 1, (2,))
    action_space = gym.spaces.Discrete(2, start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return np.zeros(2, np.float32), {}

    def step(self, action):
        reward, self.state = float(self.state), action - 5
        return np.array([self.state, 0], np.float32), reward, False, False, {}


SWITCH_STATES = np.array([[0, 0], [1, 0]], np.float32)
SWITCH_VALUES = [[0.5, 1], [1.5, 2]]  # reward + V(action) / 2, with V = (1, 2)


def random_network(rng, dtype=np.float64):
    size = QNetwork.zeros(3, 2, 8).weights.size
    return QNetwork(rng.normal(size=size).astype(dtype), 3, 2)


def test_the_ve_loss_ignores_what_no_value_depends_on():
    real, predicted = torch.zeros(1, 2), torch.tensor([[1.0, 3.0]])
    assert neural_ve_loss(predicted, real, lambda states: 2 * states[:, :1]) == (2 * 1) ** 2
    assert neural_mle_loss(predicted, real) == (1**2 + 3**2) / 2


def test_double_dqn_takes_the_steps_that_autograd_and_torchs_adam_take():
    rng = np.random.default_rng(0)
    network = random_network(rng)
    weights = torch.tensor(network.weights, requires_grad=True)
    target, adam = weights.detach().clone(), torch.optim.Adam([weights], 0.3)

    def q_values(flat, inputs):
        first, second = flat[3:].reshape(7, 8).split([4, 3])
        heads = (inputs @ first).relu() @ second.T * 128 / 8 + flat[:3]
        return heads[:, :1] + 0.2 * (heads[:, 1:] - heads[:, 1:].mean(dim=1, keepdim=True))

    changes = {"dqn_buffer_size": 1, "dqn_batch_size": 1, "dqn_steps_per_update": 1}
    dqn = DoubleDQN(network, ModelLearnerSettings(dqn_learning_rate=0.3, **changes), rng)
    disagreements = 0
    for action in [0, 1] * 5:
        now, then = (as_inputs(rng.normal(size=(1, 3))) for _ in range(2))
        dqn.learn(Experience(now, np.array([action]), np.ones(1), then, np.full(1, 0.5)))

        now, then = torch.tensor(now).double(), torch.tensor(then).double()
        chosen = q_values(weights, then).argmax()
        disagreements += chosen != q_values(target, then).argmax()
        error = q_values(weights, now)[0, action] - 1 - 0.5 * q_values(target, then)[0, chosen]
        adam.zero_grad()
        (error**2 / 2).backward()
        adam.step()
    assert disagreements > 0  # or plain DQN would pass too
    np.testing.assert_allclose(network.weights, weights.detach(), atol=1e-3)


def test_learnt_values_span_the_action_values():
    rng = np.random.default_rng(0)
    networks, states = [random_network(rng, np.float32) for _ in range(2)], rng.normal(size=(50, 3))
    sample = torch.tensor(states, dtype=torch.float32)
    basis = np.c_[learnt_values(networks, sample)(sample), np.ones(50)]
    q_values = np.hstack([network(as_inputs(states)) for network in networks])
    np.testing.assert_allclose(basis @ np.linalg.lstsq(basis, q_values)[0], q_values, atol=1e-2)


@pytest.mark.parametrize(
    ("learner", "value_set"),
    [(MLEModelLearner, "fixed"), (VEModelLearner, "fixed"), (VEModelLearner, "iterated")],
)
def test_a_users_env_gets_its_true_values_though_time_limits_cut_it(learner, value_set):
    env = gym.wrappers.TimeLimit(Switch(), 3)
    agent = learner("MlpPolicy", env, value_set=value_set, **SMALL).learn(200)
    np.testing.assert_allclose(agent.q_values(SWITCH_STATES), SWITCH_VALUES, atol=0.15)
    assert agent.predict(SWITCH_STATES)[0].tolist() == [6, 6]
    assert agent.report["planning/best_validation_return"] == 2


def test_the_planner_sees_logged_steps_only_through_the_rank_limit():
    states, actions = np.array(list(np.ndindex(2, 2))).T
    steps = SWITCH_STATES[states], actions, states, SWITCH_STATES[actions], np.zeros(4)
    errors = []
    for rank in 1, 2:  # the reward and the next state need one dimension each
        agent = MLEModelLearner.from_transitions(Transitions(*steps), rank=rank, **SMALL)
        errors.append(np.abs(agent.q_values(SWITCH_STATES) - SWITCH_VALUES).max())
    assert errors[0] > 0.3 > 0.1 > errors[1]


def test_with_no_env_an_action_that_was_not_logged_is_not_chosen():
    steps = SWITCH_STATES, [1, 2], [-1.0, -1.0], SWITCH_STATES[::-1], [False, False]
    agent = MLEModelLearner.from_transitions(Transitions(*steps), **SMALL)
    np.testing.assert_allclose(agent.q_values(SWITCH_STATES).max(axis=1), -2, atol=0.1)
    assert agent.predict(np.random.default_rng(0).random((100, 2)))[0].all()


def test_validation_picks_the_best_checkpoint_and_the_final_one_is_kept():
    brief = SMALL | {"fit_steps": 20, "validation_max_steps": 200, "gamma": 0.9}
    agent = VEModelLearner("MlpPolicy", "vepm/CartPole-v0", **brief).learn(640)
    best, final = (agent.report[f"planning/{k}_validation_return"] for k in ("best", "final"))
    agent.save(saved := io.BytesIO())
    obs = agent.transitions.obs
    assert best > final
    assert np.array_equal(load(saved).q_values(obs), agent.q_values(obs))
    assert not np.allclose(load(saved, checkpoint="final").q_values(obs), agent.q_values(obs))
