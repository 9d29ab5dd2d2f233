"""Watchers are functions that `train` calls with the growing Run. One that returns True stops training."""

import contextlib
import copy
import json
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from tqdm import tqdm

from rlcourse.files import unused
from rlcourse.notices import progress_stream, warn
from rlcourse.training import checkpoints
from rlcourse.training.agent import is_finite
from rlcourse.training.config import Count, checked, describe_config
from rlcourse.training.run import Run

Watcher = Callable[[Run], object]
Watch = Watcher | Sequence[Watcher] | None


class ProgressBar:
    """Steps done and the recent mean return. It is the watcher that `train` uses when given none."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def __call__(self, run: Run) -> None:
        if self._bar is None:
            stream = progress_stream()
            layout = "{desc} {bar:20} {n:,}/{total:,} {unit}, {elapsed}{postfix}"
            label = f"{run.algorithm} on {run.env_name}"
            print(f"Using the {describe_config(run.config, run.env_name)}.", file=stream)
            self._bar = tqdm(
                total=run.config.steps,
                unit=run.unit,
                desc=label,
                file=stream,
                bar_format=layout,
                mininterval=0.25,
            )
        notes = [f"return {run.recent_return():.1f}"] if run.returns else []
        if run.validations:
            best = max(score for _, score in run.validations)
            notes.append(f"best validation {best:{'.1f' if run.has_episodes else '.3g'}}")
        self._bar.set_postfix_str(", ".join(notes), refresh=False)
        self._bar.update(min(run.steps, run.config.steps) - self._bar.n)
        if run.finished:
            self._bar.close()
            self._bar = None


class BestSoFar:
    """Calls `keep` whenever the mean of the last `episodes` returns is the best yet.

    In a run that plays no episodes, it goes by the validation scores.
    """

    def __init__(self, keep: Callable[[Run, float], object], episodes: int = 40) -> None:
        self.keep, self.episodes = keep, checked("episodes", episodes, Count)
        self.score: float | None = None
        self._seen = 0

    def __call__(self, run: Run) -> None:
        score = self._recent_return(run) if run.has_episodes else self._validation(run)
        if score is not None and (self.score is None or score > self.score) and is_finite(run.agent.model):
            self.keep(run, score)
            self.score = score

    def _recent_return(self, run: Run) -> float | None:
        # A mean of fewer episodes is too lucky to trust, unless the run ends with nothing saved.
        last_chance = run.finished and self.score is None and bool(run.returns)
        is_new, self._seen = len(run.returns) != self._seen, len(run.returns)
        enough = len(run.returns) >= self.episodes
        return run.recent_return(self.episodes) if last_chance or is_new and enough else None

    def _validation(self, run: Run) -> float | None:
        return dict(run.validations[-1:]).get(run.steps)  # only if it scored these very weights


class SaveBest(BestSoFar):
    """Saves the agent, with its score, whenever the mean of its last `episodes` returns is the best yet.

    In a run that plays no episodes, it goes by the validation scores. A checkpoint that is at `path` already
    is replaced only by a better one. Until then, this run's best goes to NAME.latest beside it.
    """

    def __init__(self, path: str | os.PathLike[str], episodes: int = 40) -> None:
        super().__init__(self._save, episodes)
        self.path = path
        self._saved: Path | None = None
        self._task: tuple = ()
        self._to_beat = -math.inf  # the score of an earlier run's checkpoint
        self._beside: Path | None = None  # where this run's best is, while it is not the best at `path`

    def __call__(self, run: Run) -> None:
        spaces = run.agent.spaces  # a language model has none
        inputs = run.agent.describe_task() if spaces is None else spaces.observation_space
        task, self._task = self._task, (run.algorithm, run.env_name, inputs)
        # Its score stands from one run to the next, unless the task is another or the file has been deleted.
        if self._saved and (task != self._task or not self._saved.exists()):
            self.score, self._saved = None, None
        super().__call__(run)
        if run.finished and self.score is None:
            warn(
                "SaveBest saved nothing: this run has no episodes or validations, or its weights diverged. "
                "Set validate_every, or call run.agent.save."
            )
        if run.finished and self._beside:
            warn(
                f"{self.path} still holds an earlier agent, which scored {self._to_beat:.4g}. This run's "
                f"best scored {self.score:.4g}, and is in {self._beside}. To start afresh, delete the "
                "earlier file."
            )
            self.score, self._beside = None, None

    def _save(self, run: Run, score: float) -> None:
        # A copy, and not a new Agent, which would take any altered layers for those that it was made with.
        path, agent = Path(self.path).expanduser(), copy.copy(run.agent)
        agent.score = score
        if self.score is None:
            self._to_beat = _earlier_score(path, run)
        if self._to_beat > score:
            self._beside = self._beside or unused(path.parent, f"{path.stem}.latest", path.suffix)
            agent.save(self._beside)
            return
        agent.save(path)
        self._saved = path.absolute()
        if self._beside:
            self._beside.unlink(missing_ok=True)
            self._beside = None


def _earlier_score(path: Path, run: Run) -> float:
    """The score of the checkpoint at `path`. One that cannot be compared with this run's is moved aside."""
    if not path.is_file() or not path.stat().st_size:
        return -math.inf
    with contextlib.suppress(ValueError, KeyError, TypeError):
        _, details = checkpoints.read(path)
        ((kind, mine),) = json.loads(json.dumps(run.agent.describe_task())).items()
        keys = ("observation", "action") if kind == "spaces" else mine
        alike = all(details[kind][key] == mine[key] for key in keys)
        if alike and details["algorithm"] == run.algorithm:
            return float(details["score"])
    aside = path.rename(unused(path.parent, f"{path.stem}.earlier", path.suffix))
    warn(f"{path} held no score to compare with this run's, so SaveBest has moved it to {aside}.")
    return -math.inf


def as_list(watch: Watch) -> list[Watcher]:
    if watch is None:
        return [ProgressBar()]
    watchers: list = list(watch) if isinstance(watch, list | tuple) else [watch]
    if not all(callable(watcher) and not isinstance(watcher, type) for watcher in watchers):
        raise TypeError(
            f"watch must be a function of the run or a list of them ([] for silence), not {watch!r}."
        )
    return watchers
