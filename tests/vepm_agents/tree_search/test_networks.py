import copy

import numpy as np
import pytest
import torch
from gymnasium import spaces

from vepm_agents import TreeSearchAgent
from vepm_agents.inputs.layers import Coding, make_input_layer
from vepm_agents.search.tree import RULES
from vepm_agents.tree_search.compiled import CompiledNetworks
from vepm_agents.tree_search.losses import compute_losses

MODEL_LOSSES = ["latent", "reward", "termination", "consistency"]


@pytest.fixture(scope="module")
def agent():
    env = "vepm_envs:vepm/2RDO-8x8-RandomGoal-v0"
    return TreeSearchAgent("MlpPolicy", env, seed=0, learning_starts=512).learn(2560)


def parts_reached(agent, shaping, loss):
    policy = copy.deepcopy(agent.policy)
    batch = agent.replay.sample(256, 3, np.random.default_rng(0), agent.device)
    policy.zero_grad()
    settings = agent.settings.replace(encoder_shaping=shaping)
    compute_losses(policy, batch, settings).parts[loss].backward()
    return {
        name.partition(".")[0]
        for name, parameter in policy.named_parameters()
        if parameter.grad is not None and parameter.grad.any()
    }


@pytest.mark.parametrize("loss", MODEL_LOSSES)
def test_model_gradients_reach_the_encoder_only_under_joint_shaping(agent, loss):
    assert parts_reached(agent, "value", loss) == {"model"}
    assert parts_reached(agent, "joint", loss) == {"model", "encoder"}


@pytest.mark.parametrize("shaping", ["value", "joint"])
def test_the_value_loss_always_shapes_the_encoder(agent, shaping):
    assert parts_reached(agent, shaping, "value") == {"encoder", "q_net"}


@torch.no_grad()
def test_the_compiled_networks_agree_with_torch(agent):
    batch = agent.replay.sample(37, 3, np.random.default_rng(0), agent.device)
    policy, obs = agent.policy, batch.obs[0]
    assert type(agent._networks()) is CompiledNetworks
    latents = policy.encoder(batch.obs[0])
    pairs = [(agent.encode(obs), latents), (agent.q_values(obs), policy.q_net(latents))]
    imagined = agent.imagine(obs, batch.actions.numpy(force=True))
    for k, actions in enumerate(batch.actions):
        latents, logits = policy.model(latents, actions)
        expected = latents, *logits.sigmoid().T, policy.q_net(latents)  # rewards span 0 to 1
        pairs += zip((field[k] for field in imagined), expected, strict=True)
    for ours, torchs in pairs:
        np.testing.assert_allclose(ours, torchs.cpu(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("rule", RULES)
def test_a_deterministic_search_depends_on_the_observation_alone(agent, rule):
    agent.search_rule = rule
    obs = agent.replay.obs[:30, :3].reshape(-1, 8, 8, 3)
    together = agent.plan(obs)
    assert np.array_equal(together, [agent.plan(one) for one in obs])
    assert np.array_equal(together, agent.plan(np.tile(obs, (40, 1, 1, 1)))[-len(obs) :])
    assert np.array_equal(agent.predict(obs, deterministic=True)[0], together.argmax(axis=1))
    assert not np.array_equal(together, agent.q_values(obs))


def test_the_sparse_input_layer_matches_a_dense_one_hot_product():
    torch.manual_seed(0)
    layer = make_input_layer(spaces.MultiDiscrete([3, 4], start=[1, -2]), Coding(width=5))
    layer.table.data.normal_()
    obs = torch.stack([torch.randint(1, 4, (50,)), torch.randint(-2, 2, (50,))], dim=1)
    ours = layer(obs.numpy(), momentum=1.0)

    one_hot = torch.cat([torch.eye(3)[obs[:, 0] - 1], torch.eye(4)[obs[:, 1] + 2]], dim=1)
    one_hot[:, [one_hot[:, :3].sum(0).argmax(), 3 + one_hot[:, 3:].sum(0).argmax()]] = 0
    dense = (one_hot - one_hot.mean(dim=0)) * layer.gain @ layer.table + layer.bias
    torch.testing.assert_close(ours, dense)
    upstream = torch.randn(50, 5)
    gradients = [torch.autograd.grad(output, layer.table, upstream) for output in (ours, dense)]
    torch.testing.assert_close(*gradients)


def test_continuous_inputs_are_standardised():
    torch.manual_seed(0)
    layer = make_input_layer(spaces.Box(-np.inf, np.inf, (3,)), Coding(width=3))
    layer.table.data, layer.bias.data = torch.eye(3), torch.zeros(3)
    coded = layer(torch.randn(100, 3).numpy() * [1e-3, 1e3, 0] + 0.01, momentum=1.0)
    np.testing.assert_allclose(coded.detach().mean(dim=0), 0, atol=1e-4)
    np.testing.assert_allclose(coded.detach().std(dim=0, correction=0), [1, 1, 0], atol=1e-4)
