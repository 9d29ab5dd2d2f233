"""Each shortcut gives the numbers of the plain way, and stands aside where someone would notice it."""

import copy

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from torch import nn
from torch.nn.modules.module import register_module_forward_hook

from rlcourse.algorithms import ddpg, dqn, td3
from rlcourse.algorithms.continuous import Learner
from rlcourse.parts import MLP
from rlcourse.parts.optimisers import backward
from rlcourse.parts.shortcuts import plain_weights
from rlcourse.stepping import Spaces


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("layer_norm", [False, True])
@pytest.mark.parametrize("activation", [torch.relu, torch.tanh, torch.sigmoid])
def test_an_mlp_gives_the_same_numbers_and_derivatives_with_its_layers_called(activation, layer_norm):
    quick, inputs = MLP(3, 2, (8, 8), activation, layer_norm), torch.randn(5, 3, requires_grad=True)
    called = copy.deepcopy(quick)
    called.layers[0].register_forward_hook(lambda *_: None)
    assert plain_weights(quick.layers) and not plain_weights(called.layers)

    def numbers(mlp):
        outputs = mlp(inputs)
        (slopes,) = torch.autograd.grad(outputs.square().sum(), inputs, create_graph=True)
        return outputs, slopes, torch.autograd.grad(slopes.square().sum(), [*mlp.parameters()])

    torch.testing.assert_close(numbers(quick), numbers(called), rtol=0, atol=0)


def test_a_hook_on_every_module_sees_each_layer():
    mlp, seen = MLP(3, 2), []
    with register_module_forward_hook(lambda module, *_: seen.append(module)):
        mlp(torch.randn(1, 3))
    assert seen == [*mlp.layers, mlp]


def test_backward_adds_to_the_gradients_of_its_weights_alone_and_runs_their_hooks():
    first, second, unused = (torch.tensor(value, requires_grad=True) for value in (2.0, 3.0, 4.0))
    first.register_hook(lambda gradient: 10 * gradient)
    for _ in range(2):
        backward(first * second, [first, unused])
    assert (first.grad, second.grad, unused.grad) == (60, None, None)


@pytest.mark.parametrize(
    ("loss", "message"),
    [(lambda w: w * 2, "scalar outputs"), (lambda w: w.detach().sum(), "does not require")],
)
def test_backward_refuses_what_pytorch_refuses(loss, message):
    weights = torch.ones(2, requires_grad=True)
    with pytest.raises(RuntimeError, match=message):
        backward(loss(weights), [weights])


def test_a_critic_wakes_as_it_was_even_after_an_error():
    agent = td3.make_agent(Spaces(Box(-1, 1, (3,)), Box(-1, 1)), td3.Config())
    frozen, *others = agent.model.critic.parameters()
    frozen.requires_grad = False
    with pytest.raises(KeyboardInterrupt), Learner(agent.model, agent.config).critic_at_rest():
        raise KeyboardInterrupt
    assert all(each.requires_grad for each in others) and not frozen.requires_grad


def test_a_layer_that_the_critic_shares_still_learns_from_the_actors_loss():
    shared = nn.Linear(8, 8)

    def network(inputs, outputs):
        return nn.Sequential(nn.Linear(inputs, 8), shared, nn.Linear(8, outputs))

    agent = td3.make_agent(Spaces(Box(-1, 1, (3,)), Box(-1, 1)), td3.Config(), network)
    learner, before = Learner(agent.model, agent.config), shared.weight.clone()
    with learner.critic_at_rest():
        loss = ddpg.actor_loss(learner.actor, learner.critic.first, torch.randn(5, 3))
        ddpg.improve(loss, learner.actor_optimizer)
    assert not torch.equal(shared.weight, before)


def test_dqn_learns_the_same_weights_from_its_written_huber_loss_as_from_pytorchs():
    config = dqn.Config(steps=2_600, reward_scale=2)  # so that errors fall on both sides of 1
    stock, written = (
        dqn.train("CartPole-v1", config, watch=[], huber_loss=loss).agent.model.state_dict()
        for loss in (dqn.huber_loss, lambda *pair: dqn.huber_loss(*pair))
    )
    torch.testing.assert_close(stock, written)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("shape", [(2, 64, 64), (64, 64, 3)])
def test_large_pictures_are_laid_out_for_speed_only_for_our_own_layers(shape, dtype):
    spaces, config = Spaces(Box(0, 255, shape, dtype), Discrete(2)), dqn.Config(encoder="cnn")
    ours = dqn.make_agent(spaces, config).model
    theirs = dqn.make_agent(spaces, config, lambda _, n: nn.Sequential(nn.Flatten(), nn.LazyLinear(n))).model
    rows = torch.from_numpy(np.random.default_rng(0).integers(256, size=(3, spaces.width)).astype(dtype))
    before, pictures = rows.clone(), rows.reshape(3, *shape) / 255
    expected = pictures if shape[0] == 2 else pictures.permute(0, 3, 1, 2).contiguous()

    assert ours.scaler(rows).is_contiguous(memory_format=torch.channels_last)
    assert theirs.scaler(rows).is_contiguous()
    torch.testing.assert_close(theirs.scaler(rows), expected)
    torch.testing.assert_close(ours(rows), ours.scores.body(expected))
    assert torch.equal(rows, before)
