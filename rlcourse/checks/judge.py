"""Marking a whole agent by what it does: first on the probes, and then on its task."""

import contextlib
import inspect
import sys
import types
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from rlcourse.checks.exercise import Function
from rlcourse.checks.ladder import LINGER, ladder, likely_cause
from rlcourse.checks.result import Result
from rlcourse.checks.stages import Flaw, Task, WholeAgent, require
from rlcourse.checks.time_limit import Endless, time_limit
from rlcourse.checks.trials import Outcome, Printed, Trials, explain, where
from rlcourse.debugging.abilities import Probe
from rlcourse.debugging.runner import Finding, ask, finding
from rlcourse.envs import probes
from rlcourse.stepping.vector import derive_seeds
from rlcourse.stepping.watching import Tally, watching
from rlcourse.training.evaluation import evaluate
from rlcourse.training.seeding import seeded

# Each try has a new seed, and this many times the steps. More steps cure a slow agent, and never a bug.
PROBE_TRIES, TASK_TRIES = (1, 3, 9), (1, 2, 3)
PROBE_SECONDS, TASK_SECONDS = 30, 300  # of computing, for one training at the first try's steps
LONGEST = 3_600  # seconds on the clock, after which the grader gives up on a whole agent
OVERRUN = 20  # times the steps that were asked for, which leaves room to validate and to finish an episode
LONGEST_EPISODE = 500  # the cliff has no time limit of its own
NOT_RESET = (
    "An episode that had ended was stepped again. Call `env.reset()` after `terminated` or `truncated`, and "
    "carry on from the observation that it returns."
)


def seeds_of_tries(seed: int) -> list[int]:
    return [each % 10**6 for each in derive_seeds(seed, len(TASK_TRIES))]


def trouble_in(work: Callable[[], None]) -> tuple[str, str, str] | None:
    """Run a learner's training -> the status, the hint and the details of whatever stopped it."""
    try:
        # Its own printing, thirty times over, would bury ours.
        with contextlib.redirect_stdout(Printed()), contextlib.redirect_stderr(Printed()):
            work()
    except Endless as stopped:
        why = str(stopped) or "It was still computing long after any agent should have finished."
        hint = f"{why} Look for a loop that never ends, or a count of steps that never grows."
        return "timeout", hint, where(stopped)
    except NotImplementedError as error:
        return "not started", "", where(error)
    except Flaw as flaw:
        return "wrong", str(flaw), ""
    except (Exception, SystemExit) as error:
        return "error", explain(error), ""
    return None


class Examination:
    """Trains the agent, and keeps a record of plain data. `Judge.verdict` decides what that is worth."""

    def __init__(self, train: Function, task: Task, seed: int) -> None:
        self.train, self.task, self.screen = train, task, sys.stdout
        self.seeds = seeds_of_tries(seed)
        self.record: dict[str, Any] = {"found": {}, "scores": [], "overran": False, "trouble": None}
        self.place = ""  # where it is training now
        self.first_try = 0  # an agent that needed more steps on one probe gets them at once on the rest

    def run(self) -> dict[str, Any]:
        if trouble := trouble_in(self.attempt_all):
            status, hint, details = trouble
            if status in ("timeout", "error"):
                details += f"\nThis happened on {self.place}."
            self.record["trouble"] = status, hint, details
        return self.record

    def attempt_all(self) -> None:
        if self.climb():
            self.attempt_task()

    def climb(self) -> bool:
        """Ask each probe in turn, as far as the first failure -> whether all were passed."""
        has_critic = True
        for probe in ladder(self.task):
            is_for_others = probe.name == LINGER.name if has_critic else probe.asks == "value"
            if is_for_others:
                continue
            for number in range(3):
                level = min(self.first_try + number, len(PROBE_TRIES) - 1)
                found = self.answers(probe, PROBE_TRIES[level], self.seeds[number])
                if found is None or finding(probe, self.task.form, found).passed:
                    break
            if found is None:
                has_critic = False
                continue
            self.first_try, self.record["found"][probe.name] = level, found
            passed = finding(probe, self.task.form, found).passed
            print(f"Can it {probe.ability}? {'Yes' if passed else 'No'}.", file=self.screen, flush=True)
            if not passed:
                return False
        return True

    def answers(self, probe: Probe, times: int, seed: int) -> tuple[float, ...] | None:
        def with_rewards_times(sign: int) -> tuple[float, ...] | None:
            def learn(env_id: str, gamma: float) -> Any:
                self.place = f"the probe {env_id}, which has its own sizes and episodes of at most 3 steps"
                return _steadied(self.learn(env_id, gamma, times * self.task.probe_steps, seed, sign))

            with seeded(seed), time_limit(times * PROBE_SECONDS * len(probe.tasks)):
                return ask(learn, probe, self.task.form)

        found = with_rewards_times(1)
        if found and self.task.soft and probe.asks == "value":
            # With the rewards negated, the entropy bonus stays as it was. Half the difference is rid of it.
            found = tuple((ours - theirs) / 2 for ours, theirs in zip(found, with_rewards_times(-1) or ()))
        return found

    def attempt_task(self) -> None:
        task, self.place = self.task, self.task.env
        for number, (times, seed) in enumerate(zip(TASK_TRIES, self.seeds), start=1):
            layout = f"{task.env}, try {number} {{bar:20}} {{n:,}}/{{total:,}} steps{{postfix}}"
            bar = tqdm(total=times * task.steps, file=self.screen, bar_format=layout, mininterval=0.5)
            with bar, seeded(seed), time_limit(times * TASK_SECONDS):
                agent = self.learn(task.env, task.gamma, bar.total, seed, progress=bar)
                score = float(evaluate(agent.act, task.env, task.episodes, max_steps=LONGEST_EPISODE).mean())
                bar.set_postfix_str(f"mean return {score:.0f}")
            self.record["scores"].append(score)
            if score >= task.target:
                return

    def learn(
        self, env_id: str, gamma: float, steps: int, seed: int, sign: int = 1, progress: Any = None
    ) -> Any:
        def on_step(tally: Tally) -> None:
            self.record["overran"] |= tally.overran
            if tally.steps > OVERRUN * steps:
                raise Endless(f"It was asked for {steps:,} steps, and had taken {OVERRUN} times as many.")
            if progress is not None and tally.steps <= steps:
                progress.update()

        # A probe's episodes all score alike. Paying a hair more for later ones stops an agent that keeps its
        # best weights from keeping its first.
        rise = 0 if env_id == self.task.env else 0.002 / steps
        with (
            watching(env_id, on_step, sign, rise),
            warnings.catch_warnings(action="ignore"),
            torch.enable_grad(),
        ):
            agent = self.train(env_id, gamma, steps, seed)
        require(
            callable(getattr(agent, "act", None)),
            "What you return has no method `act`. Return an object with `act(observation)` and, if it has a "
            "critic, `value(observation)`. This returned "
            f"{'nothing' if agent is None else type(agent).__name__}.",
        )
        return agent


def _steadied(agent: Any) -> Any:
    """The agent, acting by the median of many answers, since it may be one that samples."""

    def act(observation: Any) -> Any:
        actions = [agent.act(observation) for _ in range(25)]
        return sorted(actions, key=lambda action: np.sum(getattr(action, "tolist", lambda: action)()))[12]

    value = getattr(agent, "value", None)
    return types.SimpleNamespace(act=act, **({"value": value} if callable(value) else {}))


def examine(train: Function, task: Task, seed: int) -> dict[str, Any]:
    return Examination(train, task, seed).run()


class Judge:
    """Does for a whole agent what a Marker does for an exercise."""

    ARGUMENTS = "four arguments: env_id, gamma, steps and seed"
    COUNT = 4
    examine: Any = staticmethod(examine)

    def __init__(self, exercise: WholeAgent, seeds: Sequence[int]) -> None:
        self.exercise, self.task = exercise, exercise.task
        self.trials = Trials([(self.task, seeds[0])], ["task", "seed"], [], self.examine)

    def check(self, train: Callable[..., Any]) -> Result:
        try:
            inspect.signature(train).bind(*range(self.COUNT))
        except TypeError:
            return Result(self.exercise.id, "error", f"`{self.exercise.name}` must take {self.ARGUMENTS}.")
        return self.verdict(self.examine(train, *self.trials.cases[0]))

    def mark(self, outcomes: Sequence[Outcome]) -> Result:
        (outcome,) = outcomes
        return self.verdict(outcome.result)

    def verdict(self, record: dict[str, Any]) -> Result:
        key = self.exercise.id
        if record["trouble"] and record["trouble"][0] == "not started":
            return Result.not_started(key, record["trouble"][2])
        if record["trouble"]:
            status, hint, details = record["trouble"]
            return Result(key, status, hint, details.strip())
        return self.grade(record)

    def grade(self, record: dict[str, Any]) -> Result:
        """The verdict on an agent that trained without trouble."""
        key, task = self.exercise.id, self.task
        for probe in ladder(task):
            if probe.name in record["found"]:
                each = finding(probe, task.form, record["found"][probe.name])
                if not each.passed:
                    cause = NOT_RESET if record["overran"] else likely_cause(probe, each.found)
                    hint = f"The agent cannot {probe.ability}. {cause or f'Look at {probe.look_at}.'}"
                    return Result(key, "wrong", hint, _evidence(each), cause.split(". ")[0] or probe.name)

        scores = ", then ".join(f"{score:.0f}" for score in record["scores"])
        if max(record["scores"]) >= task.target:
            unasked = task.bootstraps and "value" not in record["found"]
            note = " Its critic went untested: give the agent a `value(observation)`." * unasked
            return Result(key, "passed", f"It passes the probes, and scores {scores} on {task.env}.{note}")
        advice = (
            "The probes are tiny, so they miss whatever takes a long run to show. Compare your settings with "
            "the project's, and check the stages one by one. Then watch the learning curve."
        )
        hint = f"It passes the probes, but scores {scores} on {task.env}, and needs {task.target:g}."
        return Result(key, "wrong", f"{hint} {NOT_RESET if record['overran'] else advice}")


def _evidence(each: Finding) -> str:
    rows = [f"{name}: {inspect.getdoc(getattr(probes, name))}" for name in each.probe.tasks]
    expected, found = (", ".join(f"{x:.3g}" for x in numbers) for numbers in (each.expected, each.found))
    return "\n".join([*rows, f"gamma     {each.probe.gamma}", f"expected  {expected}", f"yours     {found}"])
