"""Times the model learners' two Double DQN planners beside the same learner in torch.

    OMP_NUM_THREADS=1 python benchmarks/double_dqn.py

The neural planner is in numpy and the linear one in numba, where the tree search agent learns in
torch. This measures what that buys, on one cell of each planner's experiment. The torch side has
autograd and torch's fused optimisers, and keeps our replay, our acting and our compiled targets.
The rest of a cell is collecting, fitting the model, and for the neural planner its env steps.
"""

import warnings
from unittest.mock import patch

import numpy as np
import torch
from _output import print_header, print_row, times
from _timing import timed

from vepm_agents.double_q import double_q_targets
from vepm_agents.model_learning import PoorFitWarning
from vepm_agents.model_learning.finite import linear_dqn
from vepm_agents.model_learning.neural import double_dqn, learner
from zoo.experiments._model_learning import Cell, fitted_agents


class TorchDoubleDQN(double_dqn.DoubleDQN):
    """Its tensors share their memory with the network that acts."""

    def __init__(self, network, settings, rng):
        super().__init__(network, settings, rng)
        parts = network.first, network.second, network.bias
        self._parameters = [torch.from_numpy(part).requires_grad_() for part in parts]
        self._dueling = torch.from_numpy(network.dueling)
        self._adam = torch.optim.Adam(self._parameters, fused=True)

    def _descend(self, batch, targets, rate):
        first, second, bias = self._parameters
        hidden = (torch.from_numpy(batch.inputs) @ first).relu_()
        heads = torch.addmm(bias, hidden, second.T, alpha=self.online.gain)
        taken = (heads @ self._dueling).gather(1, torch.from_numpy(batch.actions)[:, None])[:, 0]
        self._adam.param_groups[0]["lr"] = rate
        self._adam.zero_grad()
        torch.nn.functional.mse_loss(taken, torch.from_numpy(targets)).backward()
        self._adam.step()


def linear_updates_in_torch(settings, n_actions):
    """The linear planner's updates alone, with no acting and no replay: a lower bound."""
    rng, size = np.random.default_rng(0), settings.dqn_batch_size
    weights = torch.zeros(settings.n_features, n_actions, requires_grad=True)
    online = weights.detach().numpy()
    target, sgd = online.copy(), torch.optim.SGD([weights], settings.dqn_learning_rate, fused=True)
    now, following = rng.integers(settings.n_features, size=(2, size))
    taken = torch.from_numpy(now * n_actions + rng.integers(n_actions, size=size))
    rewards, discounts = rng.random((2, size), np.float32)
    for _ in range(settings.dqn_steps // settings.dqn_steps_per_update):
        targets = double_q_targets(rewards, discounts, online[following], target[following])
        sgd.zero_grad()
        torch.nn.functional.mse_loss(weights.take(taken), torch.from_numpy(targets)).backward()
        sgd.step()


def fitted(world, recipe):
    """The agent of one cell, and the cell's seconds."""
    cells = [Cell("", 0, "", recipe, {"planner": "double_dqn"})]
    list(fitted_agents(world, cells, 0, quick=True))  # compiles
    seconds, [(_, agent, _)] = timed(lambda: list(fitted_agents(world, cells, 0, quick=False)))
    return agent, seconds


def seconds_in(owner, name, job):
    """The part of `job` that is spent in the function `name` of `owner`."""
    function, calls = getattr(owner, name), []

    def timed_function(*arguments):
        calls.append(timed(lambda: function(*arguments)))
        return calls[-1][1]

    with patch.object(owner, name, timed_function):
        job()
    return sum(seconds for seconds, _ in calls)


def report(name, cell, ours, in_torch):
    ratios = times(in_torch / ours), times((cell - ours + in_torch) / cell)
    print_row(name, f"{ours:.2f}", f"{in_torch:.2f}", *ratios)


def main():
    warnings.simplefilter("ignore", PoorFitWarning)
    print_header("Double DQN", "Seconds", "In torch", "Ratio", "Ratio for the whole cell")
    agent, cell = fitted("Catch", "ve_linear")
    ours = seconds_in(linear_dqn, "_learn", lambda: agent.replan("double_dqn"))
    in_torch, _ = timed(lambda: linear_updates_in_torch(agent.settings, agent.action_space.n))
    report("Linear, on Catch", cell, ours, in_torch)

    agent, cell = fitted("CartPole", "ve_neural")
    ours = seconds_in(double_dqn.DoubleDQN, "learn", lambda: agent.replan("double_dqn"))
    with patch.object(learner, "DoubleDQN", TorchDoubleDQN):
        in_torch = seconds_in(TorchDoubleDQN, "learn", lambda: agent.replan("double_dqn"))
    report("Neural, on CartPole", cell, ours, in_torch)


if __name__ == "__main__":
    main()
