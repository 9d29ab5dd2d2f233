"""Seeds, watchers, validation and evaluation, which every algorithm gets from the frame, tried on DQN."""

import dataclasses
import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn

import rlcourse
from rlcourse.algorithms import dqn, ppo

SHORT = dqn.Config(steps=1200, warmup_steps=200, hidden=(8,), batch_size=16)


def train(seed=0, watch=(), network=None, **changes):
    config = dataclasses.replace(SHORT, **changes)
    return dqn.train("CartPole-v1", config, seed=seed, watch=watch, network=network)


def test_a_seed_fixes_the_run_whatever_watchers_and_validation_do():
    def meddle(run):
        torch.rand(3), np.random.rand(), random.random(), run.agent.act([0, 0, 0, 0], explore=True)

    plain = train()
    assert plain.losses == train(watch=meddle).losses == train(validate_every=300).losses
    assert plain.returns != train(seed=1).returns


def test_training_leaves_the_callers_state_alone():
    def draws():
        return random.random(), np.random.rand(), torch.rand(1).item(), torch.get_num_threads()

    def prepare():
        random.seed(5), np.random.seed(5), torch.manual_seed(5), torch.set_num_threads(2)

    threads = torch.get_num_threads()
    prepare()
    expected = draws()
    prepare()
    rlcourse.evaluate(train().agent, "CartPole-v1", 2, explore=True)
    found = draws()
    torch.set_num_threads(threads)
    assert found == expected


def test_a_watcher_stops_training_and_sees_the_end():
    finished = []
    run = train(watch=[lambda run: run.steps >= 400, lambda run: finished.append(run.finished)])
    assert run.steps == 400
    assert finished == [False] * (len(finished) - 1) + [True]


def test_an_interrupted_run_is_kept():
    def stop_button(run):
        if run.steps >= 800:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(watch=stop_button)
    run = rlcourse.last_run()
    assert run.steps == 800 and run.returns == train().returns[: len(run.returns)] != []
    assert run.agent.act([0, 0, 0, 0]) in (0, 1)


def test_validation_returns_the_weights_that_scored_best():
    values = {}

    def note(run):
        values.setdefault(run.steps, run.agent.value([0, 0, 0, 0]))

    def sabotage(run):  # from here on the agent always pushes left, which is as bad as it gets
        if run.steps >= 800 and not run.finished:
            run.agent.model.scores.body.layers[-1].bias.data[0] = 1000

    run = train(watch=[note, sabotage], validate_every=160)
    step, best = max(reversed(run.validations), key=lambda validation: validation[1])
    assert best > run.validations[-1][1]
    assert (run.agent.score, run.agent.value([0, 0, 0, 0])) == (best, values[step])


def test_stop_at_ends_the_run_at_the_first_good_validation():
    assert train(validate_every=320, stop_at=5).steps == 320
    with pytest.raises(ValueError, match="set validate_every too"):
        train(stop_at=5)


def test_save_best_keeps_the_highest_recent_mean(tmp_path):
    means = []
    path = tmp_path / "best.safetensors"
    train(
        watch=[
            rlcourse.SaveBest(path, 5),
            lambda r: len(r.returns) >= 5 and means.append(np.mean(r.returns[-5:])),
        ]
    )
    assert rlcourse.load(path).score == max(means) > min(means)


def test_the_default_watcher_is_a_progress_bar(capsys):
    train(watch=None)
    assert "1,200/1,200 steps" in "".join(capsys.readouterr())


def test_a_custom_network_is_copied_and_acts_without_dropout():
    network = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.5), nn.Linear(8, 2))
    before = network[0].weight.clone()
    agent = train(network=network).agent
    assert torch.equal(network[0].weight, before)
    assert len({agent.value([1, 1, 1, 1]) for _ in range(5)}) == 1
    with pytest.raises(ValueError, match=r"maps \[B,4\] to \[B,2\]"):
        train(network=nn.Linear(4, 3))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gamma": 1.5}, "gamma must be a number from 0 to 1, not 1.5"),
        ({"gamma": float("nan")}, "gamma must be"),
        ({"steps": 0}, "steps must be a whole number of at least 1"),
        ({"steps": True}, "steps must be"),
        ({"hidden": 64}, "hidden must be a tuple"),
        ({"loss": "l1"}, "loss must be 'huber' or 'mse'"),
        ({"validate_every": -1}, "validate_every must be None or"),
        ({"buffer_size": 10}, "buffer_size must be at least batch_size"),
    ],
)
def test_a_config_out_of_range_names_the_field_and_its_range(changes, message):
    with pytest.raises(ValueError, match=message):
        dqn.Config(**changes)


def test_a_config_takes_numbers_as_people_write_them():
    assert dqn.Config(steps=1e4, hidden=[np.int64(8)], gamma=1) == dqn.Config(
        steps=10_000, hidden=(8,), gamma=1.0
    )
    with pytest.raises(TypeError, match="must be a dqn.Config"):
        dqn.train("CartPole-v1", ppo.Config())


def test_evaluate_matches_returns_known_by_hand():
    def along_the_cliff(state):
        return 0 if state == 36 else 2 if state == 35 else 1

    assert rlcourse.evaluate(along_the_cliff, "CliffWalking-v1", 3).tolist() == [-13] * 3
    assert rlcourse.evaluate(lambda state: 0, "CliffWalking-v1", 2, max_steps=7).tolist() == [-7] * 2
    with pytest.warns(UserWarning, match="cut at 10,000 steps"):
        assert rlcourse.evaluate(lambda state: 0, "CliffWalking-v1", 1).tolist() == [-10_000]


def test_evaluating_in_waves_equals_playing_one_episode_at_a_time():
    agent, env = train().agent, gym.make("CartPole-v1")
    returns = rlcourse.evaluate(agent, env, 23, seed=4)
    assert returns.tolist() == rlcourse.evaluate(agent.act, env, 23, seed=4).tolist()
    assert len(set(returns)) > 1
    with pytest.raises(ValueError, match="use the environment it was trained on"):
        rlcourse.evaluate(agent, "Acrobot-v1")


def test_a_function_that_needs_a_mask_scores_as_it_collects():
    def go_right(state, mask):
        assert mask.tolist()[:3] == [True, True, False]
        return 1

    task = "rlcourse/MaximisationBias-v0"
    assert rlcourse.evaluate(go_right, task, 3).tolist() == [0] * 3
    assert rlcourse.collect(go_right, task, 3).returns().tolist() == [0] * 3
    assert rlcourse.evaluate(lambda state, mask=(1,): mask[0] if len(mask) == 1 else 0, task, 1) == [0]
    assert rlcourse.evaluate(lambda mask: 1, task, 1) == [0]  # an observation may have any name
