"""The compiled route and the eager one, which custom modules take, must decide alike."""

import pickle

import numpy as np
import pytest
import torch
from stable_baselines3.common.torch_layers import FlattenExtractor
from torch import nn

from vepm_agents import TreeSearchAgent, load
from vepm_agents.search.tree import RULES
from vepm_agents.tree_search.compiled import CompiledNetworks
from vepm_agents.tree_search.eager import EagerNetworks
from vepm_agents.tree_search.networks import TreeSearchPolicy

OBS = np.random.default_rng(0).normal(size=(70, 6)).astype(np.float32)


class TorchPolicy(TreeSearchPolicy):
    def make_q_net(self, n_inputs, n_outputs):
        return nn.Sequential(super().make_q_net(n_inputs, n_outputs))

    def make_dynamics(self, n_inputs, n_outputs):
        return nn.Sequential(super().make_dynamics(n_inputs, n_outputs))


class OwnPolicy(TreeSearchPolicy):
    def make_extractor(self, space):
        return nn.Sequential(FlattenExtractor(space), nn.Linear(6, 5), nn.Tanh())

    def make_q_net(self, n_inputs, n_outputs):
        return nn.Sequential(nn.Linear(n_inputs, 9), nn.Dropout(), nn.Linear(9, n_outputs))


def make(policy, **changes):
    return TreeSearchAgent(policy, "Acrobot-v1", n_envs=2, seed=0, device="cpu", **changes)


@pytest.mark.parametrize(("latent", "hidden"), [(64, 128), (5, 37), (70, 200)])
@pytest.mark.parametrize("rule", RULES)
def test_both_routes_make_the_same_decisions(rule, latent, hidden):
    sizes = {"latent_size": latent, "hidden_size": hidden, "select_inputs": True}
    compiled, eager = (
        make(policy, search_rule=rule, model_trust=0.8, **sizes)
        for policy in (TreeSearchPolicy, TorchPolicy)
    )
    torch.manual_seed(0)
    for ours, theirs in zip(compiled.policy.parameters(), eager.policy.parameters(), strict=True):
        theirs.data.copy_(ours.data.normal_(std=0.1))
    for agent in compiled, eager:
        agent.policy.model.track_rewards(-1, 2)
        agent.policy.model.latent_spread.fill_(0.5)
        agent.policy.encoder.inputs.mean.fill_(0.3)
        agent.policy.encoder.inputs.gates[:2] = 0
    assert (type(compiled._networks()), type(eager._networks())) == (
        CompiledNetworks,
        EagerNetworks,
    )
    np.testing.assert_allclose(compiled.plan(OBS), eager.plan(OBS), atol=1e-4)
    actions = [agent.predict(OBS, deterministic=True)[0] for agent in (compiled, eager)]
    assert np.array_equal(*actions)
    assert not np.allclose(compiled.plan(OBS), compiled.q_values(OBS), atol=1e-2)


def test_custom_modules_learn_and_are_stored(tmp_path):
    agent = make(OwnPolicy, learning_starts=8, steps_per_update=4, select_inputs=True)
    extractor = agent.policy.encoder.inputs.extractor[1].weight
    before = extractor.clone()
    agent.learn(80).save(tmp_path / "own")
    assert not torch.equal(before, extractor)
    assert agent.relevance().map.shape == (5,)
    assert np.array_equal(agent.plan(OBS), load(tmp_path / "own", policy=OwnPolicy).plan(OBS))


def test_acting_follows_the_weights_as_they_change():
    agent = make(TreeSearchPolicy)
    before = agent.q_values(OBS)
    agent.policy.shift_values(torch.tensor(3.0))
    np.testing.assert_allclose(agent.q_values(OBS), before + 3)
    agent.policy.q_net.double().float()  # new storage, as after a trip to another device
    agent.policy.shift_values(torch.tensor(1.0))
    np.testing.assert_allclose(agent.q_values(OBS), before + 4)
    agent.env = None
    np.testing.assert_allclose(pickle.loads(pickle.dumps(agent)).q_values(OBS), before + 4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("env", ["Acrobot-v1", "vepm_envs:vepm/2RDO-8x8-RandomGoal-v0"])
def test_a_gpu_learns_and_agrees_with_the_cpu(env, tmp_path):
    settings = {"select_inputs": True, "center_values": True, "learning_starts": 256}
    agent = TreeSearchAgent("MlpPolicy", env, seed=0, device="cuda", **settings).learn(2000)
    agent.save(tmp_path / "model")
    obs = agent.env.reset()
    np.testing.assert_allclose(agent.plan(obs), load(tmp_path / "model", device="cpu").plan(obs))
