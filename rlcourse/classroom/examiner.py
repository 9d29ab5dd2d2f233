"""Sending answers to a worker to be run, and marking what comes back."""

import contextlib
import dataclasses
import functools
import importlib.util
import json
import os
import pickle
import pkgutil
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from rlcourse import minimal
from rlcourse.algorithms import TRAINABLE
from rlcourse.checks import Exercise, Result
from rlcourse.checks.checker import PUBLIC_SEED, Marker, judge_of
from rlcourse.checks.judge import LONGEST, Judge
from rlcourse.checks.stages import Stage, WholeAgent
from rlcourse.classroom import wire
from rlcourse.classroom.assignment import Assignment, Item, Limits
from rlcourse.classroom.files import digest
from rlcourse.classroom.history import Program, Replay
from rlcourse.classroom.running import Job

# macOS has fork, but its system libraries are not safe after one.
START_METHOD = "fork" if hasattr(os, "fork") and sys.platform != "darwin" else "spawn"
FATAL = ("SystemExit", "KeyboardInterrupt", "MemoryError")
LEASH = 0.2  # seconds of computing for a statement before the answer. One that fails then gets another try
MARKING = threading.Lock()  # marking seeds torch, so threads take turns


class Worker:
    """The grader's end of one warm parent. If that dies, the next job starts another."""

    def __init__(self) -> None:
        self.closed = False
        self._start()

    def run(self, job: Job) -> dict[str, str]:
        if self.process.poll() is not None and not self.closed:
            self._start()
        with contextlib.suppress(OSError, ValueError):
            self.process.stdin.write(pickle.dumps(job))
            self.process.stdin.flush()
            return dict(json.loads(self.process.stdout.readline()))
        self._stop()
        return {"crashed": "The grading process stopped while running this answer."}

    def close(self) -> None:
        self.closed = True
        self._stop()

    def _start(self) -> None:
        # Its imports make no garbage, and looking for some would take a fifth of their time.
        program = f"import gc; gc.disable(); import {__package__}.worker as w; w.main({START_METHOD!r})"
        command = [sys.executable, "-P", "-c", program]
        variables = dict(os.environ, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="")
        variables |= {"MPLBACKEND": "agg", "PYTHONHASHSEED": "0"}  # no windows, and sets in one order
        pipe = subprocess.PIPE
        self.process: Any = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, env=variables, start_new_session=True
        )

    def _stop(self) -> None:
        # Ask again: Python drops a signal handler's exit if it comes during a finaliser or a fork hook.
        for _ in range(10):
            self.process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(1)
                break
        self.process.kill()
        self.process.wait()
        with contextlib.suppress(OSError):
            self.process.stdout.close()
            self.process.stdin.close()


def library_answers(exercise: Exercise) -> list[str]:
    """What an answer may not call, each as "module:name". A stage has look-alikes in the other agents."""
    home = exercise.function.__module__
    if not isinstance(exercise, Stage):
        # The library may also have a version of its own, such as one that checks its input.
        twin = f"rlcourse.algorithms.{exercise.id.partition('.')[0]}"
        has_twin = importlib.util.find_spec(twin) and hasattr(importlib.import_module(twin), exercise.name)
        homes = dict.fromkeys([home, twin] if has_twin else [home]) if home.startswith("rlcourse.") else {}
        return [f"{each}:{exercise.name}" for each in homes]
    files = [
        importlib.import_module(f"rlcourse.minimal.{m.name}") for m in pkgutil.iter_modules(minimal.__path__)
    ]
    return [f"rlcourse.algorithms.{name}:train" for name in TRAINABLE] + [
        f"{file.__name__}:{name}"
        for file in files
        for name, thing in vars(file).items()
        if getattr(thing, "__module__", None) == file.__name__
    ]


@functools.cache
def library_version() -> str:
    return digest(*(path.read_bytes() for path in sorted(Path(minimal.__file__).parents[1].rglob("*.py"))))


class Verdict(NamedTuple):
    result: Result
    doubt: str = ""  # why a person should look before this mark counts
    points: float | None = None  # where it is not all or nothing

    def worth(self, most: float) -> float:
        return most * self.result.passed if self.points is None else self.points


class Examiner:
    """One exercise, on the practice inputs and then on those that a private seed draws."""

    def __init__(self, item: Item, limits: Limits, seed: int | None = None) -> None:
        self.item, self.limits, self.exercise = item, limits, item.exercise
        self.patience = limits.seconds  # for one statement
        self.practice: Marker | Judge
        self.marker: Marker | Judge
        if isinstance(item.exercise, WholeAgent):  # it has the student's own seeds, and its own clock
            self.practice = self.marker = judge_of(item.exercise, PUBLIC_SEED)
            self.limits = dataclasses.replace(limits, seconds=LONGEST)
        else:
            self.practice = Marker(item.exercise)
            self.marker = self.practice if seed is None else Marker(item.exercise, [PUBLIC_SEED, seed])
        # By value, so that the child gets the inputs without importing the file that holds the answer.
        home = None if isinstance(item.exercise, Stage) else sys.modules.get(item.exercise.draw.__module__)
        homes = {m for name, m in sys.modules.items() if m and m is home or name.startswith("_private_")}
        for module in homes:
            cloudpickle.register_pickle_by_value(module)
        try:
            self.trials = cloudpickle.dumps(self.marker.trials)
        finally:
            for module in homes:
                cloudpickle.unregister_pickle_by_value(module)

        expected = [wire.encode_outcome(outcome) for outcome in getattr(self.marker, "expected", [])]
        source = item.private.read_bytes() if item.private else b""
        # A mark holds for as long as this stays the same.
        self.version = digest(source, json.dumps(expected), repr((seed, limits)), library_version())

    def examine(self, program: Program, worker: Worker) -> Verdict:
        """It passes if it did at any check since it was last defined. Any thread may call this."""
        verdicts, tried = [], {}

        def attempt(replay: Replay) -> tuple[bool, Verdict]:
            if replay not in tried:
                tried[replay] = self._try(replay, program, worker)
            return tried[replay]

        def at_each_check(definitions: Iterator[list[Replay]]) -> Iterator[Verdict]:
            for replays in definitions:
                if attempt(replays[0])[0]:
                    yield from (attempt(replay)[1] for replay in replays)
                    return
                if self.exercise.name in replays[0].definition.defines or replays[0].definition.module:
                    # Such as a syntax error, which leaves the definition before it in force.
                    yield attempt(replays[0])[1]

        for definitions in program.readings(self.exercise.id, self.item.setup):
            for verdict in at_each_check(definitions):
                if verdict.result.passed:
                    return Verdict(verdict.result)
                verdicts.append(verdict)
        verdicts.append(Verdict(self._absent()))
        result = next((v.result for v in verdicts if v.result.status != "not started"), verdicts[0].result)
        doubt = next(filter(None, (verdict.doubt for verdict in verdicts)), "")
        key, name = self.exercise.id, self.exercise.name
        if any(
            verdict.result.passed for verdict in at_each_check(program.reading_as_run(key, self.item.setup))
        ):
            doubt = "the definition that was run is right, and the one that counts was never run."
        if others := sorted(
            function for checked, function in program.checked if checked == key and function != name
        ):
            doubt = f"the notebook checks `{others[0][:100]}`, and the grader took `{name}`."
        if key in program.passes:
            doubt = f"the saved check shows a pass, and the grader says {result.status!r}. {doubt}".strip()
        return Verdict(result, doubt)

    def _try(self, replay: Replay, program: Program, worker: Worker) -> tuple[bool, Verdict]:
        """-> whether the statement defined an answer, and what that is worth."""
        key, limits, references = self.exercise.id, self.limits, library_answers(self.exercise)
        for leash in (LEASH, max(self.patience, LEASH)):
            job = Job(
                self.exercise.name,
                references,
                replay,
                program.files,
                self.trials,
                leash,
                limits.seconds,
                limits.memory_mb,
            )
            news = worker.run(job)
            if "crashed" in news:
                return True, Verdict(Result(key, "crashed", news["crashed"]))
            try:
                reply = json.loads(news["reply"])
                failures = [(str(kind), str(words)[:1000]) for kind, words in reply.get("failures", [])]
                with MARKING:
                    result = self._mark(reply)
            except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
                return True, Verdict(Result(key, "crashed", "This answer's results could not be read."))
            was_cut = any(kind == "Endless" for kind, _ in failures)
            if result.passed or not was_cut or "undefined" in reply and not replay.definition.defines:
                break
        if result.status == "error" and "NameError" in result.hint and failures:
            result = dataclasses.replace(result, hint=f"{result.hint}\nBefore that: {failures[-1][1]}")
        # What the student's machine had and this one lacks: a package, a file, a GPU or more time.
        texts = "\n".join([*(words for _, words in failures), result.hint])
        lack = re.search(
            r"^(?:ModuleNotFound|Import|FileNotFound)Error.*|^InterruptedError.*|.*\b(?:CUDA|MPS|NVIDIA)\b.*",
            texts,
            re.M,
        )
        doubt = "a statement that it may depend on was too slow, and was cut short." * was_cut
        doubt = f"it may need what the grader lacks ({lack[0][:200]})." if lack else doubt
        return "undefined" not in reply, Verdict(result, doubt)

    def _absent(self) -> Result:
        hint = f"The file has no function or class named `{self.exercise.name}`."
        return Result(self.exercise.id, "not started", hint)

    def _mark(self, reply: dict[str, Any]) -> Result:
        key = self.exercise.id
        if "timeout" in reply:
            hint = f"This answer ran for more than {self.limits.seconds:g} s: look for an endless loop."
            return Result(key, "timeout", hint)
        if "undefined" in reply:
            words = str(reply["undefined"][1])[:1000]
            return Result(key, "error", words) if words else self._absent()
        outcomes = [wire.decode_outcome(data) for data in reply.get("outcomes", [])]
        errors = [reply["raised"]] if "raised" in reply else [(o.error, o.message) for o in outcomes]
        for kind, message in errors:
            if kind in FATAL or "can't allocate memory" in message:
                return Result(key, "crashed", f"This answer exited or ran out of memory. {message}")
        if "raised" in reply:
            return Result(key, "error", str(errors[0][1])[:1000])
        if len(outcomes) != len(self.marker.trials.cases):
            raise ValueError("wrong number of outcomes")
        result = self.practice.mark(outcomes[: len(self.practice.trials.cases)])
        if result.passed and not (private := self.marker.mark(outcomes)).passed:  # its inputs stay private
            hint = "This passes on the practice inputs, but not on others like them."
            return Result(key, private.status, hint, mistake=private.mistake)
        return result


def examiners_for(assignment: Assignment) -> dict[str, Examiner]:
    return {
        item.exercise.id: Examiner(item, assignment.limits, assignment.seed) for item in assignment.exercises
    }
