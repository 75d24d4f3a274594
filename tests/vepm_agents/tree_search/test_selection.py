"""Learning what to ignore, in a one-step game whose answer is known by construction."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

from vepm_agents import TreeSearchAgent, load
from vepm_agents.inputs import selection
from vepm_agents.inputs.relevance import Relevance
from vepm_agents.tree_search.losses import value_targets
from vepm_agents.tree_search.replay import Sequences
from vepm_agents.tree_search.trust import MeasuredTrust

QUICK = {
    "select_inputs": True,
    "center_values": True,
    "learning_starts": 256,
    "steps_per_update": 16,
    "unroll_steps": 1,
    "batch_size": 128,
    "updates_per_model_update": 1000,
    "settle_fraction": 0,
    "search_budget": 0,
    "learning_rate": 5e-3,
    "hidden_size": 32,
    "seed": 0,
}
PICTURE = spaces.Box(0, 255, (32, 36, 3), np.uint8)
GAMES = {  # a space, the right action for an observation, and the inputs that decide it
    "codes": (spaces.MultiDiscrete([3, 4, 2]), lambda obs: obs[1] > 1, ["feature_1"]),
    "even in an amount": (spaces.Box(-1, 1, (5,)), lambda obs: abs(obs[3]) > 0.5, ["[3]"]),
    "grid": (spaces.Box(0, 2, (3, 4, 2), int), lambda obs: obs[2, 1, 0] == 1, ["[2, 1]"]),
    "dict": (
        spaces.Dict({"a.b": spaces.Discrete(4, start=1), "c": spaces.Box(-1, 1, (2,))}),
        lambda obs: obs["a.b"] > 2,
        ["a.b"],
    ),
}
KEPT = {
    "codes": lambda obs: [obs[1]],
    "even in an amount": lambda obs: [obs[3]],
    "grid": lambda obs: obs[2, 1].tolist(),
    "dict": lambda obs: [obs["a.b"] - 1],
}


class Game(gym.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, space, answer, rewards=(0, 1)):
        self.observation_space, self.answer, self.rewards = space, answer, rewards
        space.seed(0)

    def reset(self, *, seed=None, options=None):
        self.obs = self.observation_space.sample()
        return self.obs, {}

    def step(self, action):
        return self.obs, self.rewards[int(action == self.answer(self.obs))], True, False, {}


@pytest.mark.parametrize("game", GAMES)
def test_it_keeps_what_decides_the_reward_and_nothing_else(game, tmp_path):
    space, answer, relevant = GAMES[game]
    agent = TreeSearchAgent("MlpPolicy", Game(space, answer), **QUICK).learn(2500)
    assert agent.relevance().features == relevant
    samples = [space.sample() for _ in range(50)]
    assert np.mean([agent.predict(obs)[0] == answer(obs) for obs in samples]) > 0.9
    small = agent.relevance().wrap(whole := Game(space, answer))
    assert small.reset()[0].tolist() == KEPT[game](whole.obs)
    agent.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.relevance().strengths == agent.relevance().strengths
    assert np.array_equal(loaded.encode(samples[0]), agent.encode(samples[0]))


def test_dropped_inputs_have_exactly_no_effect():
    space, answer, _ = GAMES["even in an amount"]
    agent = TreeSearchAgent("MlpPolicy", Game(space, answer), **QUICK).learn(1500)
    obs = np.stack([space.sample() for _ in range(20)])
    dropped = agent.relevance().map == 0
    changed = np.where(dropped, np.float32(1e6), obs)
    assert dropped.any()
    assert np.array_equal(agent.encode(obs), agent.encode(changed))
    assert torch.equal(agent.policy.encoder(obs), agent.policy.encoder(changed))
    assert not np.array_equal(agent.encode(obs), agent.encode(obs[::-1]))


def test_the_units_of_reward_change_nothing_else():
    space, answer, _ = GAMES["codes"]
    values = []
    for unit in (1, 2**-20, 2**20):
        game = Game(space, answer, rewards=(-3 * unit, -1 * unit))
        agent = TreeSearchAgent("MlpPolicy", game, **QUICK | {"steps_per_update": 4}).learn(600)
        values.append(agent.q_values([0, 3, 0]) / unit)
    np.testing.assert_allclose(values[0], [-3, -1], atol=0.2)
    np.testing.assert_allclose(values[1:], [values[0]] * 2, rtol=1e-3)


def test_a_picture_is_read_in_patches():
    game = Game(spaces.Dict(image=PICTURE, level=spaces.Discrete(2)), lambda obs: obs["level"])
    agent = TreeSearchAgent("MultiInputPolicy", game, **QUICK | {"batch_size": 8}).learn(300)
    assert agent.relevance().maps["image"].shape == (4, 5)
    layer = agent.policy.encoder.inputs.by_key["image"]
    layer.gates.copy_(layer.owners == 19)  # the last patch alone
    obs, _ = game.reset()
    outside, inside = obs["image"].copy(), obs["image"].copy()
    outside[:24], outside[:, :32], inside[24:, 32:] = 0, 0, 0
    assert np.array_equal(agent.encode(obs), agent.encode(obs | {"image": outside}))
    assert not np.array_equal(agent.encode(obs), agent.encode(obs | {"image": inside}))
    with pytest.raises(ValueError, match="patches"):
        agent.relevance().wrap(game)
    with pytest.raises(ValueError, match="keys"):
        agent.predict({"image": inside})


def test_a_small_picture_is_a_grid_as_minigrids_is():
    agent = TreeSearchAgent("CnnPolicy", Game(spaces.Box(0, 255, (7, 5, 3), np.uint8), None))
    agent.policy.encoder.inputs.table.data.view(3, 7, 5, -1)[2, 6, 1] = 1
    assert agent.relevance().features == ["[6, 1]"]
    with pytest.raises(ValueError, match="channels last"):
        agent.relevance().wrap(Game(spaces.Box(0, 255, (7, 7, 5), np.uint8), None))


def test_the_order_of_a_dicts_keys_does_not_matter(tmp_path):
    parts = [("b", spaces.Box(0, 1, (2,))), ("a", spaces.Box(5, 6, (2,)))]
    games = [Game(spaces.Dict(order), lambda obs: 0) for order in (parts, parts[::-1])]
    agent = TreeSearchAgent("MlpPolicy", games[0], **QUICK).learn(300)
    assert agent.replay.obs["a"][:300].min() >= 5
    agent.save(tmp_path / "model")
    obs, _ = games[1].reset()
    assert np.array_equal(load(tmp_path / "model", games[1]).encode(obs), agent.encode(obs))


def test_one_observation_of_a_table_of_codes_gets_one_action():
    space = spaces.MultiDiscrete(np.full((3, 3), 2))
    assert TreeSearchAgent("MlpPolicy", Game(space, None)).predict(space.sample())[0].shape == ()


def test_an_unsupported_part_of_a_dict_is_refused_by_name():
    with pytest.raises(ValueError, match="'mission', a Text"):
        TreeSearchAgent("MlpPolicy", Game(spaces.Dict(mission=spaces.Text(5)), None))


def test_relevance_reads_as_a_list_and_a_map():
    relevance = Relevance({"grid": np.array([[0, 4.0], [1, 0]]), "speed": np.array([2.0, 0])})
    assert relevance.features == ["grid[0, 1]", "grid[1, 0]", "speed[0]"]
    lines = str(relevance).splitlines()
    assert lines[:2] + lines[3:] == ["3 of 6 inputs kept", "  speed[0]: 0.50", "  . 9", "  3 ."]


@pytest.mark.parametrize(("cut", "first"), [(True, 1 + 0.5 * 8), (False, 1 + 0.5 * (4 + 0.5 * 6))])
def test_traces_give_lambda_returns(cut, first):
    """Two steps that pay 1 and 2, between states all worth 8. The second is not greedy."""
    settings = {"gamma": 0.5, "trace_decay": 0.5, "cut_traces": cut}
    agent = TreeSearchAgent("MlpPolicy", Game(spaces.Discrete(2), None), device="cpu", **settings)
    agent.policy.shift_values(torch.tensor(8.0))
    ones = torch.ones(2, 1)
    run = Sequences(np.zeros((3, 1), int), ones.long(), torch.tensor([[1.0], [2]]), 0 * ones, ones)
    targets = value_targets(agent.policy, run, torch.zeros(2, 1, 2), agent.settings)
    assert targets.flatten().tolist() == [first, 2 + 0.5 * 8]


@pytest.mark.parametrize(("noise", "weight"), [(0, 0.25), (2, 1 / (1 + 2**2)), (100, 0)])
def test_trust_is_the_share_of_the_models_correction_that_is_signal(noise, weight):
    real, error = torch.randn(2, 100_000, generator=torch.Generator().manual_seed(0))
    trust = MeasuredTrust()
    trust.add(torch.stack([real + noise * error, real]))
    assert trust.weight() == pytest.approx(weight, abs=0.01)


def test_codes_that_first_come_late_do_not_wreck_the_values(monkeypatch):
    def disturbance(updates_to_see_all_codes):
        monkeypatch.setattr(selection, "_STEPS_TO_SEE_ALL_CODES", updates_to_see_all_codes)
        game = Game(spaces.MultiDiscrete([2] * 21), lambda obs: obs[0])
        calm = gym.wrappers.TransformObservation(game, lambda obs: obs * mask, None)
        mask = np.eye(21, dtype=int)[0]
        steady = {"select_inputs": False, "final_learning_rate_fraction": 1.0, "buffer_size": 100}
        agent = TreeSearchAgent("MlpPolicy", calm, **QUICK | steady | {"steps_per_update": 4})
        agent.learn(700)
        mask[:] = 1
        agent.learn(40, reset_num_timesteps=False)
        return np.abs(agent.encode(mask) - agent.encode(np.eye(21, dtype=int)[0])).mean()

    assert disturbance(100) < 0.2 * disturbance(10**9)
