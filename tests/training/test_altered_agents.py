"""An agent whose layers were changed by hand acts as changed, or says that it cannot."""

import copy

import gymnasium as gym
import pytest
import torch
from torch import nn

import rlcourse
from rlcourse.algorithms import dqn, ppo, sac
from rlcourse.parts import MLP, Policy
from rlcourse.stepping import Spaces

TASKS = {dqn: "CartPole-v1", ppo: "Pendulum-v1", sac: "Pendulum-v1"}
each_algorithm = pytest.mark.parametrize("module", TASKS, ids=["dqn", "ppo", "sac"])


class Squashed(nn.Linear):
    def forward(self, x):
        return super().forward(x).tanh()


def squash(mlp):
    mlp.layers[1] = Squashed(8, 8)


def activate(mlp):
    mlp.activation = torch.sigmoid


def normalise(mlp):
    mlp.layer_norm = not mlp.layer_norm


def drop_out(mlp):
    mlp.layers[0] = nn.Sequential(mlp.layers[0], nn.Dropout(0.5))


def spaces_of(name):
    env = gym.make(name)
    return Spaces(env.observation_space, env.action_space)


def new_agent(module):
    torch.manual_seed(0)
    agent = module.make_agent(spaces_of(TASKS[module]), module.Config(hidden=(8, 8), steps=50))
    return agent, next(part for part in agent.model.modules() if isinstance(part, MLP))


def returns(agent, module):
    return rlcourse.evaluate(agent, TASKS[module], episodes=4, max_steps=30).tolist()


@each_algorithm
@pytest.mark.parametrize("change", [squash, activate, normalise, drop_out])
def test_a_change_is_named_by_load_and_start_from_and_a_network_restores_it(module, change, tmp_path):
    agent, mlp = new_agent(module)
    change(mlp)
    agent.save(path := tmp_path / "agent")
    with pytest.raises(ValueError, match=r"body.* is \w+.*, and here it is .*network="):
        rlcourse.load(path)
    with pytest.raises(ValueError, match="another shape: its .*body.*network="):
        module.train(TASKS[module], watch=[], start_from=agent)

    assert returns(rlcourse.load(path, network=mlp), module) == returns(agent, module)
    assert module.train(TASKS[module], watch=[], start_from=agent, network=mlp).steps >= 50


def test_a_change_is_named_in_what_save_best_writes_too(tmp_path):
    agent, mlp = new_agent(dqn)
    activate(mlp)
    run = rlcourse.Run("dqn", "CartPole-v1", agent.config, 0, agent, returns=[7.0], finished=True)
    rlcourse.SaveBest(path := tmp_path / "agent")(run)
    with pytest.raises(ValueError, match=r"body.* is \w+.*, and here it is .*network="):
        rlcourse.load(path)
    assert (rlcourse.load(path, network=mlp).score, agent.score) == (7, None)


def test_a_removed_layer_is_named_though_it_had_no_weights(tmp_path):
    network = nn.Sequential(nn.Linear(4, 2), nn.Tanh())
    agent = dqn.make_agent(spaces_of("CartPole-v1"), dqn.Config(), network)
    del agent.model.scores.body[1]
    agent.save(tmp_path / "agent")
    with pytest.raises(ValueError, match="scores.body.1 is missing, and here it is Tanh"):
        rlcourse.load(tmp_path / "agent", network=network)


def test_a_layer_of_another_size_is_not_blamed_on_the_file(tmp_path):
    agent, mlp = new_agent(dqn)
    mlp.layers[0] = nn.Linear(4, 8, bias=False)
    agent.save(tmp_path / "agent")
    with pytest.raises(ValueError, match="if you changed a layer, pass the network="):
        rlcourse.load(tmp_path / "agent")


@each_algorithm
@pytest.mark.parametrize("use", ["act", "value", "evaluate"])
def test_added_dropout_is_off_while_the_agent_is_used(module, use):
    agent, _ = new_agent(module)
    plain, seen = copy.deepcopy(agent), [0.5] * agent.spaces.width
    for mlp in [part for part in agent.model.modules() if isinstance(part, MLP)]:
        drop_out(mlp)
    if use == "evaluate":
        assert returns(agent, module) == returns(plain, module)
    else:
        assert all(getattr(agent, use)(seen) == getattr(plain, use)(seen) for _ in range(30))
    assert agent.model.training == plain.model.training


def test_a_misspelt_option_of_a_part_is_refused():
    spaces = spaces_of("Pendulum-v1")
    with pytest.raises(ValueError, match="std must be"):
        Policy(spaces, ppo.Config(), std="learnt")
    with pytest.raises(ValueError, match="kinds of action are .*'box'.*'continuous'"):
        spaces.require("mine", "continuous")
