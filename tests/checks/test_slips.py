"""Wrong answers that no exercise declares still get a hint, and right ones are left alone."""

import math

import numpy as np
import pytest
import torch

from rlcourse.checks import Exercise, bank, check, floats
from rlcourse.checks.slips import slips


def in_place(weights, gradient, learning_rate):
    weights -= learning_rate * gradient
    return weights


def only_when_long(gradient, limit):
    if gradient.norm() > limit:
        return gradient * limit / gradient.norm()


def entropy_through_where(logits):
    p = logits.softmax(dim=1)
    return -torch.where(p > 0, p * p.log(), 0).sum(dim=1)


def aliased_total(rewards, gamma):
    returns, total = [], torch.tensor(0.0)
    for reward in rewards.flip(0):
        total *= gamma
        total += reward
        returns.append(total)
    return torch.stack(returns[::-1])


def evenly(best):
    return best / best.sum(axis=1, keepdims=True)


NAMED = [
    # Slips in the result, in an argument, in the working, and on top of a declared mistake.
    ("sac.soft_value", lambda q, p, t: t * p - q, "sign_flipped"),
    ("sac.soft_value", lambda q, p, t: q.detach() - t * p, "q_values_detached"),
    ("q_learning.q_learning_target", lambda r, q, end, g: r if end else r + q.max(), "gamma_taken_as_one"),
    ("a2c.td_errors", lambda r, v, nv, e, g: r + g * nv * e - v, "terminated_inverted"),
    ("a2c.td_errors", lambda r, v, nv, e, g: r + g * v * ~e - nv, "swaps_values_and_next_values"),
    ("ddpg.actor_loss", lambda actor, critic, s: -critic(s, actor(s)).sum(), "sum_for_mean"),
    ("dqn_extensions.join_heads", lambda v, a: v[:, None] + a - a.mean(dim=0), "wrong_axis"),
    ("autograd.descend", lambda w, g, rate: rate * (w - g), "brackets"),
    ("a2c.advantage_loss", lambda p, a: (p * a.detach()).sum(), "sign_flipped_and_sums"),
    # Members of a family, other than the one that is declared.
    (
        "dqn.huber_loss",
        lambda p, t: ((p - t) ** 2 / 2).clamp(max=0.5) + 3 * ((p - t).abs() > 1),
        "wrong_line",
    ),
    (
        "bandits.ucb_scores",
        lambda q, n, t, c: q + c * np.sqrt(np.log(t) / (n + 1e-8)),
        "untried_not_infinite",
    ),
    # Symptoms.
    ("dqn.td_target", lambda r, v, ended, g: r + g * (1 - ended) * v, "subtracts_a_mask"),
    ("dqn.td_target", lambda r, v, ended, g: r if ended else r + g * v.detach(), "many_truth_values"),
    ("sac.reparameterise", lambda m, s, n: m + math.exp(s) * n, "many_values_as_one"),
    ("td3.twin_minimum", lambda q: q.min(dim=0), "values_and_indices"),
    ("td3.twin_minimum", lambda q: q.amin(dim=0, keepdim=True), "stray_dimension"),
    ("sac.soft_value", lambda q, p, t: (q - t * p).mean(), "reduced_to_a_number"),
    ("autograd.descend", in_place, "changes_weights"),
    ("autograd.clip_by_norm", only_when_long, "no_return"),
    ("a2c.categorical_entropy", entropy_through_where, "gradient_not_finite"),
]


@pytest.mark.parametrize(("exercise_id", "answer", "name"), NAMED, ids=[name for *_, name in NAMED])
def test_an_undeclared_mistake_is_named(exercise_id, answer, name):
    assert check(exercise_id, answer).mistake == name


@pytest.mark.parametrize(
    ("exercise_id", "answer"),
    [
        ("bandits.ucb_scores", lambda q, n, t, c: q + c * np.sqrt(np.log(t) / n)),
        ("bandits.softmax", lambda h: evenly(np.exp(h - h.mean(axis=1, keepdims=True)))),
        ("value_iteration.greedy_policy", lambda q: evenly(np.isclose(q, q.max(axis=1, keepdims=True)))),
        ("experiments.resample", lambda scores, rng: np.random.default_rng().choice(scores, len(scores))),
        ("experiments.resample", lambda scores, rng: np.random.default_rng(0).choice(scores, len(scores))),
        ("ddpg.normalise_rewards", lambda r, mean, deviation: (r - mean) / max(deviation, 1)),
    ],
)
def test_an_answer_that_is_wrong_only_at_an_edge_is_refused(exercise_id, answer):
    result = check(exercise_id, answer)
    assert result.status == "wrong" and result.mistake


def test_a_shared_running_total_is_explained():
    assert "`*=`" in check("reinforce.returns_to_go", aliased_total).hint


def test_an_exception_is_still_shown_when_its_cause_is_named():
    result = check("dqn.td_target", lambda r, v, ended, g: r + g * (1 - ended) * v)
    assert result.status == "error" and "RuntimeError: Subtraction" in result.details


@pytest.mark.parametrize(
    "answer",
    [
        lambda q, p, t: q.sin() * p.cos(),
        lambda q, p, t: t * p - q if len(q) < 8 else q,  # a flipped sign, but not on every case
        lambda q, p, t: {}["missing"],
    ],
)
def test_an_answer_like_no_slip_is_not_named(answer):
    result = check("sac.soft_value", answer)
    assert not result.passed and not result.mistake


def test_slips_run_on_the_exercises_inputs():
    exercise = bank.exercise("a2c.td_errors")
    arguments = exercise.draw(np.random.default_rng(0), 4)
    assert all(isinstance(slip.function(*arguments), torch.Tensor) for slip in slips(exercise))
    assert not {"gamma_inverted", "terminated_negated"} & {slip.name for slip in slips(exercise)}


class Doubler:
    def __call__(self, x):
        return 2 * x


def halvings(x):
    count = 0.0
    while x.abs().max() > 0.01:
        x, count = x / 2, count + 1
    return count


def draw(rng, size):
    return (floats(rng, size, low=1),)


def test_a_class_has_no_slips():
    assert not slips(
        Exercise(id="own.Doubler", function=Doubler, prompt="", draw=draw, call=lambda c, x: c()(x))
    )


def test_a_while_loop_is_never_changed():
    names = {
        slip.name for slip in slips(Exercise(id="own.halvings", function=halvings, prompt="", draw=draw))
    }
    assert "sign_flipped" in names and "division_missing" not in names
