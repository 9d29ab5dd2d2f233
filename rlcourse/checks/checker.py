"""Marking an answer by its behaviour: values, shapes, gradients, and inputs left unchanged."""

import dataclasses
import functools
import textwrap
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from rlcourse.checks import bank
from rlcourse.checks.exercise import Exercise, Function, Mistake
from rlcourse.checks.families import Family, as_arrays
from rlcourse.checks.judge import Judge
from rlcourse.checks.result import Result, progress_table
from rlcourse.checks.slips import slips
from rlcourse.checks.stages import Flaw, Stage, TextTask, WholeAgent, is_scripted
from rlcourse.checks.symptoms import gradient_symptom, symptom
from rlcourse.checks.text_judge import TextJudge
from rlcourse.checks.time_limit import Endless, time_limit
from rlcourse.checks.trials import Outcome, Trials, observe, where
from rlcourse.checks.values import difference, fresh, opaque_in, show, snapshot
from rlcourse.training.seeding import seeded

SIZES = (1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8)  # rising, so that the first failure is the smallest
SCRIPT_SIZES = (1, 2, 3)  # a script makes hundreds of calls for each
PUBLIC_SEED = 0
SECONDS = 10  # of computing, before an answer counts as endless; more where the reference is slow


def check(exercise: str | Exercise, answer: Function, *, seed: int = PUBLIC_SEED) -> Result:
    """Try `answer` as the solution of an exercise such as "dqn.td_target", on inputs drawn from `seed`."""
    if not isinstance(exercise, str | Exercise):
        raise TypeError('Give the id first and then your function, as in check("dqn.td_target", td_target).')
    declared = bank.exercise(exercise) if isinstance(exercise, str) else exercise
    if not callable(answer):
        raise TypeError(
            f"Pass the function itself, without calling it: check({declared.id!r}, {declared.name})."
        )
    if isinstance(declared, WholeAgent):
        return judge_of(declared, seed).check(answer)
    start, marker = time.process_time(), Marker(declared, [seed])
    try:
        with time_limit(seconds := SECONDS + 3 * (time.process_time() - start)):
            outcomes = observe(answer, marker.trials)
    except Endless as stopped:
        hint = f"This was still running after {seconds:.0f} seconds: look for a loop that never ends."
        return Result(declared.id, "timeout", hint, where(stopped))
    return marker.mark(outcomes)


def judge_of(agent: WholeAgent, seed: int) -> Judge:
    return TextJudge(agent, [seed]) if isinstance(agent.task, TextTask) else Judge(agent, [seed])


def all_pass(module: str, namespace: Mapping[str, Any]) -> bool:
    """Check a workbook's functions in `namespace`, which is usually `globals()`, and print the progress."""
    results = [
        check(exercise, namespace[exercise.name])
        if callable(namespace.get(exercise.name))
        else Result(exercise.id, "not started")
        for exercise in bank.workbook(module).exercises
    ]
    print(progress_table(results) + ("" if all(results) else ": this cell goes on once they all do"))
    return all(results)


class Marker:
    """Draws an exercise's inputs, knows the right results, and marks the outcomes of any answer."""

    def __init__(self, exercise: Exercise, seeds: Sequence[int] = (PUBLIC_SEED,)) -> None:
        self.exercise = exercise
        with seeded(0):  # a `draw` may build a network
            rngs = [np.random.default_rng(seed) for seed in seeds]
            sizes = SCRIPT_SIZES if is_scripted(exercise) else SIZES
            cases = [exercise.draw(rng, size) for rng in rngs for size in sizes]
        if not all(isinstance(case, tuple) for case in cases):
            raise ValueError(f"The draw function of {exercise.id} must return a tuple of arguments.")
        self.trials = Trials(cases, exercise.parameters, exercise.gradients, exercise.call)
        self.inputs = snapshot(cases)
        self.expected = observe(exercise.function, self.trials)
        for outcome in self.expected:
            if outcome.error:
                raise ValueError(f"The reference of {exercise.id} fails on its own inputs: {outcome.message}")
            if opaque := opaque_in(outcome.result):  # any object of that name would pass for it
                raise ValueError(
                    f"The reference of {exercise.id} gives a {opaque.kind}, which cannot be compared: add "
                    "call=, a function of (answer, *inputs) that uses the object and returns what it does."
                )

    def mark(self, outcomes: Sequence[Outcome]) -> Result:
        exercise = self.exercise
        for outcome in outcomes:
            if outcome.error == "NotImplementedError":  # in a project, it may be an earlier stage's
                where = outcome.message.partition("\n")[2] if isinstance(exercise, Stage) else ""
                return Result.not_started(exercise.id, where)
        for number, outcome in enumerate(outcomes):
            if outcome.error == Flaw.__name__:
                name = outcome.message.split(". ")[0]
                return Result(exercise.id, "wrong", outcome.message, self._details(number, outcome), name)
        # A wrong result comes before a wrong gradient: it is the one that a named mistake explains.
        for number, outcome in sorted(enumerate(outcomes), key=lambda case: self._has_right_result(*case)):
            if problem := self._problem(number, outcome):
                status, details = "error" if outcome.error else "wrong", self._details(number, outcome)
                if mistake := (
                    self._recognise(outcomes, self._mistakes)
                    or self._recognise(outcomes, self._likely_slips(outcomes))
                    or self._family(outcomes)
                ):
                    hint = " ".join(mistake.hint.split())
                    name = mistake.name or mistake.function.__name__.strip("_")
                    return Result(exercise.id, status, hint, f"{problem}\n{details}", name)
                # An exception may say more than a wrong value on an earlier case.
                raised = next((later for later, other in enumerate(outcomes) if other.error), number)
                for case in (number, raised):
                    if (named := self._by_symptom(case, outcomes)) is not None:
                        return named
                return Result(exercise.id, status, problem, details)
        return Result(exercise.id, "passed")

    def _by_symptom(self, number: int, outcomes: Sequence[Outcome]) -> Result | None:
        if not (found := self._symptom(number, outcomes)):
            return None
        (name, hint), outcome = found, outcomes[number]
        details = f"{self._problem(number, outcome)}\n{self._details(number, outcome)}"
        return Result(self.exercise.id, "error" if outcome.error else "wrong", hint, details, name)

    def _symptom(self, number: int, outcomes: Sequence[Outcome]) -> tuple[str, str] | None:
        """The name and the hint of a fault that shows on case `number`, and needs no matching mistake."""
        if is_scripted(self.exercise):  # it works with environments and classes, where an error means less
            return None
        outcome = outcomes[number]
        if not self._has_right_result(number, outcome):
            return symptom(number, outcomes, self.expected)
        if name := self._changed_argument(number, outcome):
            return f"changes_{name}", (
                f"The result is right, but the caller's `{name}` was changed. `+=`, assigning to an index "
                "and methods such as `clamp_` all work in place: make something new, or work on a copy."
            )
        name = self._different_gradient(outcome, self.expected[number])
        mine, right = ([o.gradients.get(name) for o in run] for run in (outcomes, self.expected))
        return None if difference(tuple(mine), tuple(right), None) else gradient_symptom(name, mine, right)

    def _has_right_result(self, number: int, outcome: Outcome) -> bool:
        return not outcome.error and not self._result_difference(number, outcome, self.expected[number])

    def _problem(self, number: int, outcome: Outcome) -> str:
        if outcome.error:
            return outcome.message
        expected = self.expected[number]
        if problem := self._result_difference(number, outcome, expected):
            return problem
        if name := self._changed_argument(number, outcome):
            return f"The result is right, but the caller's `{name}` was changed: work on a copy."
        if name := self._different_gradient(outcome, expected):
            if not expected.gradients[name].any():
                return f"The values are right, but no gradient should flow back to `{name}`."
            return f"The values are right, but the gradient with respect to `{name}` is not."
        return ""

    def _result_difference(self, number: int, first: Outcome, second: Outcome) -> str:
        canonical, results = self.exercise.canonical, [first.result, second.result]
        if not self.exercise.gradients and isinstance(self.expected[number].result, torch.Tensor):
            results = [torch.tensor(r) if isinstance(r, float) else r for r in results]  # `.item()` will do
        if canonical and not any(difference(r, self.expected[number].result, None) for r in results):
            for i, result in enumerate(results):
                try:
                    results[i] = snapshot(canonical(*fresh((result, *self.trials.cases[number]))))
                except Exception:  # such as an index out of range: the result is then compared as it is
                    results = [first.result, second.result]
                    break
        return difference(results[0], results[1], self.exercise.tolerance)

    def _changed_argument(self, number: int, outcome: Outcome) -> str:
        arguments = zip(self.trials.parameters, outcome.arguments, self.inputs[number])
        changed = (name for name, after, before in arguments if difference(after, before, 0.0))
        return next((name for name in changed if name not in self.exercise.in_place), "")

    def _different_gradient(self, first: Outcome, second: Outcome) -> str:
        tolerance, theirs = self.exercise.tolerance, second.gradients
        return next((n for n in theirs if difference(first.gradients.get(n), theirs[n], tolerance)), "")

    @functools.cached_property
    def _mistakes(self) -> list[tuple[Mistake, list[Outcome]]]:
        return [(mistake, observe(mistake.function, self.trials)) for mistake in self.exercise.mistakes]

    @functools.cached_property
    def _slips(self) -> list[tuple[Mistake, Outcome]]:
        """There are hundreds, so each is tried at first on the last case alone."""
        last = dataclasses.replace(self.trials, cases=self.trials.cases[-1:], gradients=())
        return [(slip, observe(slip.function, last)[0]) for slip in slips(self.exercise)]

    def _likely_slips(self, outcomes: Sequence[Outcome]) -> Iterator[tuple[Mistake, list[Outcome]]]:
        if not any(outcome.error for outcome in outcomes):
            for slip, last in self._slips:
                if not self._result_difference(len(outcomes) - 1, outcomes[-1], last):
                    yield slip, observe(slip.function, self.trials)

    def _recognise(
        self, outcomes: Sequence[Outcome], known: Iterable[tuple[Mistake, list[Outcome]]]
    ) -> Mistake | None:
        """The mistake that behaves like this answer on every case.

        Failing that, one that gives the same wrong results: a second slip, in a gradient, shouldn't hide it.
        """
        alike = []
        for mistake, theirs in known:
            if not self._same_results(outcomes, theirs):
                continue
            alike.append(mistake)
            if not any(
                self._different_gradient(mine, other)
                or self._changed_argument(number, mine) != self._changed_argument(number, other)
                for number, (mine, other) in enumerate(zip(outcomes, theirs))
            ):
                return mistake
        return alike[0] if alike and not self._same_results(outcomes, self.expected) else None

    def _family(self, outcomes: Sequence[Outcome]) -> Mistake | None:
        """The first declared family whose mark is on every wrong result."""
        wrong = [
            (outcome.result, self.expected[number].result, *self.inputs[number])
            for number, outcome in enumerate(outcomes)
            if not self._has_right_result(number, outcome)
        ]
        if not wrong or any(difference(mine, right, None) for mine, right, *_ in wrong):
            return None  # as after an exception, which leaves no result
        families = (mistake for mistake in self.exercise.mistakes if isinstance(mistake, Family))
        with np.errstate(all="ignore"):
            return next((f for f in families if all(f.shows(*as_arrays(case)) for case in wrong)), None)

    def _same_results(self, first: Sequence[Outcome], second: Sequence[Outcome]) -> bool:
        if all(outcome.error for outcome in second):  # then only the words tell one failure from another
            return all(_gist(mine) == _gist(other) for mine, other in zip(first, second))
        return all(
            bool(mine.error and other.error)
            if mine.error or other.error
            else not self._result_difference(number, mine, other)
            for number, (mine, other) in enumerate(zip(first, second))
        )

    def _details(self, number: int, outcome: Outcome) -> str:
        expected = self.expected[number]
        if is_scripted(self.exercise):  # its own arguments would mean nothing to the learner
            return f"you printed  {outcome.printed.rstrip()}" if outcome.printed else ""
        rows = [
            *zip(self.trials.parameters, map(show, self.inputs[number])),
            ("expected", show(expected.result)),
        ]
        if not outcome.error:
            rows.append(("yours", show(outcome.result)))
            name = self._different_gradient(outcome, expected)
            if name and not self._result_difference(number, outcome, expected):
                rows.append(("expected gradient", show(expected.gradients[name])))
                rows.append(("your gradient", show(outcome.gradients.get(name))))
        if outcome.printed:
            rows.append(("you printed", outcome.printed.rstrip()))
        width = max(len(label) for label, _ in rows) + 2
        return "\n".join(
            f"{label:<{width}}{textwrap.indent(text, ' ' * width).lstrip()}" for label, text in rows
        )


def _gist(outcome: Outcome) -> str:
    return outcome.message.partition("\n")[0][:40]
