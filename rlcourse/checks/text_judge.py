"""Marking a whole language agent by what its model writes: first on a probe, and then on unseen sums."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from rlcourse.checks.exercise import Function
from rlcourse.checks.judge import TASK_TRIES, Judge, seeds_of_tries, trouble_in
from rlcourse.checks.result import Result
from rlcourse.checks.stages import TextTask, require
from rlcourse.checks.time_limit import time_limit
from rlcourse.language import sums
from rlcourse.language.completions import generate
from rlcourse.language.models import LanguageModel, WordModel
from rlcourse.language.pretraining import base_agent
from rlcourse.language.tasks import Reward
from rlcourse.language.tensors import TensorTask, as_tensors
from rlcourse.training.seeding import seeded

SECONDS = 200  # of computing, for one training at the first try's steps
PROBE_TARGET = 0.93  # the base model scores about 0.75


def guesses(prompt: str, completion: str) -> float:
    """The probe's reward pays for the opposite of working things out. No knowledge of sums earns it."""
    return float(completion.startswith("answer"))


class Examination:
    """Trains the model, and keeps a record of plain data. `TextJudge.grade` decides what that is worth."""

    def __init__(self, train: Function, task: TextTask, seed: int) -> None:
        self.train, self.task, self.screen = train, task, sys.stdout
        self.seeds = seeds_of_tries(seed)
        # The scores of the base model, and then of each try.
        self.record: dict[str, Any] = {"probe": [], "sums": [], "trouble": None}

    def run(self) -> dict[str, Any]:
        self.record["trouble"] = trouble_in(self.attempt_all)
        return self.record

    def attempt_all(self) -> None:
        with seeded(0):  # one step on a blank model finds an exception before the wait for a base
            self.learn(as_tensors(WordModel(sums.WORDS, 20, 8, 1, 1), guesses), 1, 0, 1)
        self.say("It runs. Next comes the base model, which is pretrained once.")
        base, task = base_agent("sums", 0, watch=[]).model, self.task
        if self.attempt("probe", base, guesses, task.probe_steps, PROBE_TARGET):
            self.attempt("sums", base, sums.is_right, task.steps, task.target)

    def attempt(self, name: str, base: LanguageModel, pay: Reward, steps: int, target: float) -> bool:
        scores, given = self.record[name], as_tensors(base, pay)
        with seeded(0):
            scores.append(score(given.model, given))
        for times, seed in zip(TASK_TRIES, self.seeds):
            with seeded(seed):
                given = as_tensors(base, pay)
                scores.append(score(self.learn(given, times * steps, seed, times), given))
            self.say(f"{name.capitalize()}, {times * steps} steps: from {scores[0]:.2f} to {scores[-1]:.2f}.")
            if scores[-1] >= target:
                return True
        return False

    def learn(self, given: TensorTask, steps: int, seed: int, times: int) -> nn.Module:
        with time_limit(times * SECONDS), warnings.catch_warnings(action="ignore"), torch.enable_grad():
            model = self.train(given.model, given.prompts, given.reward, steps, seed)
        require(
            isinstance(model, nn.Module),
            f"It returns {'nothing' if model is None else f'a {type(model).__name__}'}. Return the model.",
        )
        require(
            all(weights.isfinite().all() for weights in model.parameters()),
            "The weights have become NaN. A group with equal rewards has a deviation of 0: guard the "
            "division.",
        )
        return model

    def say(self, words: str) -> None:
        print(words, file=self.screen, flush=True)


def score(model: nn.Module, given: TensorTask) -> float:
    """The mean reward of two drawn completions for each held-out prompt."""
    prompts = given.held_out.repeat(2, 1)
    return given.reward(prompts, generate(model.eval(), prompts, sums.task().max_tokens, [0])).mean().item()


def examine(train: Function, task: TextTask, seed: int) -> dict[str, Any]:
    return Examination(train, task, seed).run()


class TextJudge(Judge):
    """The judge of a language agent."""

    ARGUMENTS = "five arguments: model, prompts, reward, steps and seed"
    COUNT = 5
    examine = staticmethod(examine)

    def grade(self, record: dict[str, Any]) -> Result:
        key, target = self.exercise.id, self.task.target
        before, *probes = record["probe"]
        if max(probes) < PROBE_TARGET:
            cause = probe_cause(before, probes)
            seen = f"Paid to answer at once, its score went from {before:.2f} to {probes[-1]:.2f}."
            return Result(key, "wrong", f"{cause} {seen}", mistake=cause.split(". ")[0])
        before, *scores = record["sums"]
        tries = ", then ".join(f"{each:.2f}" for each in scores)
        seen = f"It takes the model from {before:.2f} to {tries} on unseen sums"
        if max(scores) >= target:
            return Result(key, "passed", f"{seen}.")
        advice = (
            "The probe needs only the first token to learn. Check that every token up to the end is in the "
            f"loss, that a completion has room for {sums.task().max_tokens} tokens, that each batch has new "
            "prompts, and that your settings are the project's."
        )
        return Result(key, "wrong", f"It passes the probe. {seen}, and needs {target:g}. {advice}")


def probe_cause(before: float, scores: Sequence[float]) -> str:
    if max(scores) < before / 5:
        return (
            "The model gets far worse. Check the sign of the loss, that each place's logits are paired with "
            "the next token, the learning rate, and that you call the `reward` that you are given."
        )
    if all(abs(each - before) < 0.05 for each in scores):
        return (
            "The model hardly changes. Check that you return the model that you trained, that the optimiser "
            "steps, that only the old log-probabilities lack a gradient, and that you draw tokens: with "
            "`argmax`, a group's completions are all alike. Check too that each place's logits are paired "
            "with the next token."
        )
    return (
        "The model does not follow the reward. Check that you call the `reward` that you are given, that "
        "each advantage stays with its own completion, and that each place's logits are paired with the next "
        "token."
    )
