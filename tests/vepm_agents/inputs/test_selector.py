"""The selector with no agent round it."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

from vepm_agents.inputs.layers import Coding, make_input_layer
from vepm_agents.inputs.selection import Selector, shrink


def layer_of(space, table):
    layer = make_input_layer(space, Coding(width=2))
    layer.table.data = torch.tensor(table)
    return layer


def test_the_shrink_step_on_a_table_worked_out_by_hand():
    # The rows' root mean squares are 5, 2 and 1, so the typical size is (25 + 4 + 1) / 8 = 3.75.
    # A pull of 0.75 spares the first, and takes 0.75 * (1 - size / 3.75) from the others: 0.35 and
    # 0.55. That leaves 1.65 of 2, and 0.45 of 1, which is under the floor.
    layer = layer_of(spaces.Box(0, 1, (3,)), [[1.0, 7.0], [2.0, -2.0], [-1.0, 1.0]])
    shrink(layer, pull=0.75, floor=0.5)
    np.testing.assert_allclose(layer.table.data, [[1, 7], [1.65, -1.65], [-0.45, 0.45]], 1e-6)
    assert layer.gates.tolist() == [1, 1, 0]


def test_an_inputs_rows_shrink_together_by_its_largest_and_never_change_sign():
    # The sizes are 4 and 0.5. The typical one is raised to twice the floor, 5, so the pulls are
    # 1 - 4 / 5 = 0.2, a twentieth of the first input, and 0.9, which is more than all the second.
    table = [[4.0, 4.0], [1.0, -1.0], [0.5, 0.5], [0.0, -0.1]]
    layer = layer_of(spaces.MultiDiscrete([2, 2]), table)
    shrink(layer, pull=1.0, floor=2.5)
    np.testing.assert_allclose(layer.table.data, [[3.8, 3.8], [0.95, -0.95], [0, 0], [0, 0]], 1e-6)
    assert layer.gates.tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize(("strength", "kept"), [(0.3, ["[1]"]), (0, ["[0]", "[1]", "[2]", "[3]"])])
def test_it_selects_in_a_plain_regression(strength, kept):
    torch.manual_seed(0)
    layer = make_input_layer(spaces.Box(-9, 9, (4,)), Coding(width=16, selectable=True))
    adam = torch.optim.Adam(layer.parameters(), 0.01)
    selector = Selector(layer, adam)
    for step, x in enumerate(torch.randn(200, 64, 5)):
        outputs = layer(x[:, :4].numpy(), momentum=0.01 if step else 1.0).mean(dim=1)
        adam.zero_grad()
        (outputs - x[:, 1] - x[:, 4]).square().mean().backward()
        adam.step()
        selector.step(strength)
    assert selector.relevance().features == kept
