"""The judge of whole agents. benchmarks/judging.py tries every right agent and every bug in full."""

import io
import types
from dataclasses import replace

import gymnasium as gym
import pytest

from rlcourse import check, plots
from rlcourse.checks import bank, judge
from rlcourse.checks.ladder import ladder
from rlcourse.checks.stages import altered
from rlcourse.minimal import q_learning
from tests.checks import agents

Q = "build.train_q_learning"
QUICK_BUGS = [
    *(("q_learning", bug) for bug in agents.BUGS["q_learning"]),
    ("dqn", "reset as next"),
    ("reinforce", "own reward alone"),
    ("ppo", "autoreset stored"),
    ("ppo", "limit as ending"),
]


@pytest.mark.parametrize("style", agents.RIGHT["q_learning"])
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_right_tabular_agents_pass(style, seed):
    result = check(Q, agents.RIGHT["q_learning"][style], seed=seed)
    assert result.passed and ("went untested" in result.hint) == ("no value" in style), result


def test_an_entropy_bonus_in_the_values_is_not_held_against_sac():
    task = bank.exercise("build.train_sac").task
    probe = next(probe for probe in ladder(task) if probe.name == "time_limit")
    train = altered(agents.policies, ("0.2 * log_p", "0.6 * log_p")).fixed_sac
    (soft,), (plain,) = (
        judge.Examination(train, replace(task, soft=soft), 0).answers(probe, 3, 0) for soft in (True, False)
    )
    assert soft == pytest.approx(4, abs=0.4) and plain > 5


class TestOtherStyles:
    @pytest.mark.parametrize(
        ("name", "style"),
        [
            ("dqn", "arrays, double, soft target"),
            ("reinforce", "a learned baseline"),
            ("ppo", "masks the autoreset"),
            ("ppo", "one env, no value()"),
        ],
    )
    def test_they_climb_the_probes(self, name, style):
        examination = judge.Examination(
            agents.RIGHT[name][style], bank.exercise(f"build.train_{name}").task, 0
        )
        assert examination.climb(), examination.record


@pytest.mark.parametrize(("name", "bug"), QUICK_BUGS)
def test_a_planted_bug_is_named(name, bug):
    train, words = agents.planted(name, bug)
    result = check(f"build.train_{name}", train)
    assert not result.passed and words in result.hint, result


def test_every_bug_can_still_be_planted():
    assert all(callable(agents.planted(name, bug)[0]) for name, bugs in agents.BUGS.items() for bug in bugs)


def unlucky(times):
    """An agent that learns nothing of the cliff at first -> it, and the (steps, seed) of each try."""
    tries = []

    def train(env_id, gamma, steps, seed):
        if "Cliff" in env_id:
            tries.append((steps, seed))
        return q_learning.train(env_id, gamma, 0 if 0 < len(tries) <= times else steps, seed)

    return train, tries


def test_the_task_gets_three_tries_each_with_a_new_seed_and_more_steps():
    train, tries = unlucky(2)
    assert check(Q, train).passed
    assert [steps for steps, _ in tries] == [20_000, 40_000, 60_000] and len({seed for _, seed in tries}) == 3
    result = check(Q, unlucky(3)[0])
    assert result.status == "wrong" and "scores -500, then -500, then -500" in result.hint


def test_a_slow_learner_gets_more_steps():
    assert check(Q, altered(q_learning, ("STEP_SIZE)", "0.004 if 'Probe' in env_id else 0.5)")).train).passed


def test_an_agent_that_keeps_its_first_best_table_passes():
    def train(env_id, gamma, steps, seed):
        env, top = gym.wrappers.RecordEpisodeStatistics(gym.make(env_id)), -1e9
        env.reset(seed=seed)
        table = q_learning.QTable(env.observation_space.n, env.action_space.n, 0.5)
        while steps > 0:
            steps -= q_learning.play_episode(env, table, gamma, 0.1, env.np_random)
            if env.return_queue[-1] > top or "Cliff" in env_id:
                top, kept = env.return_queue[-1], table.q.copy()
        table.q = kept
        return table

    assert check(Q, train).passed


def spins(env_id, gamma, steps, seed):
    while True:
        try:  # noqa: SIM105
            steps += 1
        except Exception:
            pass


def test_a_loop_that_never_steps_is_stopped(monkeypatch):
    monkeypatch.setattr(judge, "PROBE_SECONDS", 0.5)
    result = check(Q, spins)
    assert result.status == "timeout" and "never ends" in result.hint and "in spins" in result.details


@pytest.mark.parametrize(
    ("train", "words"),
    [
        (lambda env_id, gamma, steps, seed: None, "no method `act`"),
        (lambda env_id, gamma: None, "four arguments"),
        (lambda *_: 1 / 0, "ZeroDivisionError"),
        (lambda *_: types.SimpleNamespace(act=lambda state: 1), "prefer the action"),
        (lambda *_: types.SimpleNamespace(act=lambda state: [0, 1]), "one number"),
    ],
)
def test_a_broken_contract_is_explained(train, words):
    result = check(Q, train)
    assert not result.passed and words in result.hint, result


def test_it_shows_progress_hides_the_agents_printing_and_leaves_gymnasium_as_it_was(monkeypatch):
    def chatty(*arguments):
        print("chatter")
        return q_learning.train(*arguments)

    registry = dict(gym.registry)
    monkeypatch.setattr("sys.stdout", screen := io.StringIO())
    assert check(Q, chatty).passed
    assert "Can it look past a time limit? Yes." in screen.getvalue() and "20,000/20,000" in screen.getvalue()
    assert "chatter" not in screen.getvalue() and all(gym.registry[key] is registry[key] for key in registry)


def test_the_live_curve_sees_the_episodes_that_gymnasium_counts(monkeypatch):
    def train(env_id, gamma, steps, seed):
        envs = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec(env_id, 3), buffer_length=1000)
        envs.reset(seed=seed)
        for _ in range(steps // 3):
            envs.step(envs.action_space.sample())
        return list(envs.return_queue)

    runs = []
    monkeypatch.setattr(plots.LiveCurve, "__call__", lambda self, run: runs.append(run))
    for env_id in ("CartPole-v1", "Pendulum-v1"):  # one terminates, and one is cut
        returns = plots.watch_training(train, env_id, 0.9, 1_500)
        assert runs[-1].finished and len(returns) >= 6 and runs[-1].returns == pytest.approx(returns)
