"""The checker itself: classes, objects, endless loops, and the input that it shows."""

import pytest
import torch
from torch import nn

from rlcourse.checks import Exercise, check, checker, floats
from rlcourse.checks.cells import stub


def make_network(width):
    """Two layers."""
    return nn.Sequential(nn.Linear(width, 3), nn.ReLU(), nn.Linear(3, 1))


class Mean:
    """A running mean."""

    def __init__(self):
        self.total, self.count = 0.0, 0

    def add(self, number):
        """-> the mean so far."""
        # The secret.
        self.total, self.count = self.total + number, self.count + 1
        return self.total / self.count


def exercise(function, **more):
    more = {"draw": lambda rng, size: (size,)} | more
    return Exercise(id=f"mine.{function.__name__}", function=function, prompt="", **more)


def test_a_stock_network_is_compared_by_what_it_holds():
    declared = exercise(make_network)
    assert check(
        declared, lambda n: nn.Sequential(nn.Linear(n, 3), nn.Sequential(nn.ReLU(True), nn.Linear(3, 1)))
    )
    assert not check(declared, lambda n: nn.Sequential())
    assert not check(declared, lambda n: nn.Sequential(nn.Linear(n, 3), nn.Tanh(), nn.Linear(3, 1)))
    assert not check(declared, lambda n: nn.Sequential(nn.Linear(n, 4), nn.ReLU(), nn.Linear(4, 1)))


def test_a_stock_distribution_is_compared_by_its_parameters():
    def bell(mean):
        return torch.distributions.Normal(mean, 2.0)

    declared = exercise(bell, draw=lambda rng, size: (floats(rng, size),))
    assert check(declared, bell) and not check(declared, lambda mean: torch.distributions.Normal(mean, 1.0))


def test_any_other_object_needs_a_script():
    with pytest.raises(ValueError, match="gives a Mean, which cannot be compared: add call="):
        check(exercise(Mean, draw=lambda rng, size: ()), Mean)
    declared = exercise(Mean, call=lambda answer, size: list(map(answer().add, range(size + 1))))
    assert check(declared, Mean) and not check(declared, type("Mean", (), {}))
    assert not check(declared, type("Mean", (), {"add": lambda self, number: number}))


def test_the_stub_of_a_class_keeps_each_signature_and_no_body():
    assert stub(exercise(Mean)).split("\n") == [
        "class Mean:",
        '    """A running mean."""',
        "",
        "    def __init__(self):",
        "        raise NotImplementedError",
        "",
        "    def add(self, number):",
        '        """-> the mean so far."""',
        "        raise NotImplementedError",
    ]


def test_an_endless_answer_is_stopped(monkeypatch):
    def taken_q(q_values, actions):
        while True:
            actions = actions + 0

    monkeypatch.setattr(checker, "SECONDS", 0.5)
    result = check("dqn.taken_q", taken_q)
    assert result.status == "timeout" and "in taken_q" in result.details


def test_the_input_shown_is_one_on_which_the_named_mistake_shows():
    result = check(
        "dqn.td_target", lambda rewards, next_values, terminated, gamma: rewards + gamma * next_values
    )
    rows = dict(line.split(None, 1) for line in result.details.split("\n")[1:])
    assert result.mistake == "bootstraps_past_the_end"
    assert "True" in rows["terminated"] and rows["expected"] != rows["yours"]


def test_a_plain_number_will_do_unless_a_gradient_is_asked_for():
    assert check("ppo.approximate_kl", lambda new, old: ((new - old).exp() - 1 - (new - old)).mean().item())
    assert not check("ppo.approximate_kl", lambda new, old: (old - new).mean().item())
    assert not check("a2c.advantage_loss", lambda log_probs, weights: -(log_probs * weights).mean().item())


def test_an_error_under_a_decorator_is_placed_in_the_answer():
    @torch.no_grad()
    def td_target(rewards, next_values, terminated, gamma):
        return torch.nn.functional.linear(rewards, None)

    assert "in td_target, line" in repr(check("dqn.td_target", td_target))
