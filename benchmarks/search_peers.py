"""mctx's side of `search.py`: prints its decisions per second as JSON. Needs no vepm."""

import functools
import json
import sys

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from _timing import best_time

PROBLEM = dict(np.load(sys.argv[1]))
GAMMA = 0.95


def mlp(weights, name, x):
    for i in range(sum(key.startswith(f"{name}.weight") for key in weights)):
        x = (jax.nn.relu(x) if i else x) @ weights[f"{name}.weight{i}"] + weights[f"{name}.bias{i}"]
    return x


def root(weights, obs):
    amounts = obs / weights["encoder.inputs.spread"] - weights["encoder.inputs.mean"]
    hidden = amounts @ weights["encoder.inputs.table"] + weights["encoder.inputs.bias"]
    latents = mlp(weights, "encoder.mlp", jax.nn.relu(hidden))
    q_values = mlp(weights, "q_net", latents)
    return mctx.RootFnOutput(prior_logits=q_values, value=q_values.max(axis=1), embedding=latents)


def step(weights, _key, actions, latents):
    mean, spread = weights["model.latent_mean"], weights["model.latent_spread"]
    one_hot = jax.nn.one_hot(actions, PROBLEM["q_values"].shape[1])
    outputs = mlp(weights, "model.mlp", jnp.concatenate([(latents - mean) / spread, one_hot], 1))
    latents = latents + outputs[:, :-2] * spread
    q_values, (lowest, highest) = mlp(weights, "q_net", latents), weights["model.reward_range"]
    prediction = mctx.RecurrentFnOutput(
        reward=lowest + (highest - lowest) * jax.nn.sigmoid(outputs[:, -2]),
        discount=GAMMA * jax.nn.sigmoid(-outputs[:, -1]),
        prior_logits=q_values,
        value=q_values.max(axis=1),
    )
    return prediction, latents


@functools.partial(jax.jit, static_argnums=(0, 1))
def decide(policy, budget, weights, key, obs):
    return policy(weights, key, root(weights, obs), step, num_simulations=budget).action


def rate(policy, budget, weights, obs):
    key, repeats = jax.random.key(0), max(1, 64 // len(obs))
    seconds, _ = best_time(
        lambda: [np.asarray(decide(policy, budget, weights, key, obs)) for _ in range(repeats)]
    )
    return repeats * len(obs) / seconds


def main():
    obs = PROBLEM["obs"]
    used = ("encoder.", "q_net.", "model.")
    weights = {name: jnp.asarray(array) for name, array in PROBLEM.items() if name.startswith(used)}
    np.testing.assert_allclose(root(weights, obs).prior_logits, PROBLEM["q_values"], rtol=1e-3)
    policies = (mctx.gumbel_muzero_policy, mctx.muzero_policy)
    rates = {
        f"{budget} {size}": max(rate(policy, budget, weights, obs[:size]) for policy in policies)
        for budget in PROBLEM["budgets"].tolist()
        for size in PROBLEM["batch_sizes"].tolist()
    }
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
