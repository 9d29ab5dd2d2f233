"""Every setting on every seed."""

import contextlib
import dataclasses
import functools
import numbers
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from tqdm import tqdm

from rlcourse.experiments import dask_cluster, own_modules, storage, workers
from rlcourse.experiments.describing import describe
from rlcourse.experiments.fingerprints import Fingerprint
from rlcourse.experiments.parcels import Parcel, presets
from rlcourse.experiments.results import Label, Results, cause
from rlcourse.experiments.workers import MOST_WARNINGS, Outcomes, Task, Trial
from rlcourse.notices import progress_stream, warn
from rlcourse.training.config import Count, Natural, checked

_last_sweep: Results | None = None


def last_sweep() -> Results:
    """The runs that the latest sweep in this process finished, even if it was interrupted or failed."""
    if _last_sweep is None:
        raise RuntimeError("No sweep has run in this process yet: call experiments.sweep first.")
    return _last_sweep


def sweep(
    trial: Trial,
    settings: Mapping[Any, Any],
    seeds: int | Iterable[int],
    *,
    jobs: int | None = None,
    cluster: Any = None,
    folder: str | os.PathLike[str] | None = None,
    rerun: bool = False,
    progress: bool = True,
) -> Results:
    """Call `trial(setting, seed)` for each of `{label: setting}` and each seed. `seeds=5` means 0 to 4.

    A trial returns a number, a Run, or a dict of numbers and curves. A Run's score is the mean return of its
    last 40 training episodes, exploration included: to compare final policies, return `rlcourse.evaluate`'s
    mean. A trial that fails is reported in a warning and in `results.failures`, and the others go on.

    `jobs` is the number of local processes: by default RLCOURSE_JOBS, or one a core up to 8. `cluster` is a
    dask Client, cluster or scheduler address to use instead. With a `folder`, each run is stored as it
    finishes, and reused while the setting and the code that the trial names stay the same. A change to
    anything else, such as a data file, goes unseen: then pass `rerun=True`.
    """
    global _last_sweep
    if not callable(trial):
        raise TypeError(f"The first argument must be a function trial(setting, seed), not {trial!r}.")
    settings, seeds, jobs = _checked_settings(settings), _checked_seeds(seeds), _checked_jobs(jobs)
    rerun = checked("rerun", rerun, bool)
    described = Results({label: describe(setting) for label, setting in settings.items()}, seeds, [])
    # Seed by seed, so that a sweep that is cut short has tried every setting about equally often.
    tasks = [(label, seed) for seed in seeds for label in settings]
    here = cluster is None and min(jobs, len(tasks)) == 1
    needs_prints = folder is not None or not here
    prints = {key: Fingerprint((trial, each, presets())) for key, each in settings.items() if needs_prints}
    own_modules.report_edits()

    store = None if folder is None else _open(folder, described, prints, rerun)
    done = {(outcome.label, outcome.seed): outcome for outcome in (store.reusable() if store else ())}
    reused, todo = len(done), [task for task in tasks if task not in done]
    if reused:  # with or without a progress bar, because no fingerprint sees every change
        advice = "Pass rerun=True if something that the trial reads has changed, such as a data file."
        print(f"Reused {reused} of {len(tasks)} runs from the folder. {advice}", file=progress_stream())
    if here or not todo:
        finishing = workers.here(trial, settings, todo, presets())
    else:
        finishing = _elsewhere(trial, settings, todo, prints, store is not None, jobs, cluster)

    try:
        with contextlib.closing(finishing), _progress_bar(len(tasks), reused, progress) as bar:
            for outcome in finishing:
                done[outcome.label, outcome.seed] = outcome
                if store:
                    store.add(outcome)
                if failed := sum(each.error is not None for each in done.values()):
                    bar.set_postfix_str(f"{failed} failed", refresh=False)
                bar.update()
    except BaseException as error:
        error.add_note(f"{len(done)} of {len(tasks)} runs had ended, and experiments.last_sweep() has them.")
        raise
    finally:
        outcomes = [done[label, seed] for label in settings for seed in seeds if (label, seed) in done]
        _last_sweep = results = dataclasses.replace(described, outcomes=outcomes, reused=reused)
    own_modules.note_imports()
    _report_failures(results)
    _report_warnings(results)
    return results


def _open(
    folder: str | os.PathLike[str], described: Results, prints: dict[Label, Fingerprint], rerun: bool
) -> storage.Folder:
    if opaque := [name for found in prints.values() for name in found.opaque]:
        raise TypeError(
            f"The trial or a setting uses a {opaque[0]} object, so a sweep cannot tell when it has changed: "
            "make it inside the trial, or leave out folder."
        )
    digests = {label: found.digest for label, found in prints.items()}
    return storage.Folder(Path(folder).expanduser().absolute(), described, digests, rerun)


def _elsewhere(
    trial: Trial,
    settings: dict[Label, Any],
    todo: list[Task],
    prints: dict[Label, Fingerprint],
    stored: bool,
    jobs: int,
    cluster: Any,
) -> Outcomes:
    parcels = {key: Parcel.pack(trial, each, prints[key].modules, stored) for key, each in settings.items()}
    calls = {task: functools.partial(parcels[task[0]].run, *task) for task in todo}
    return workers.on_cores(calls, jobs) if cluster is None else dask_cluster.on_cluster(calls, cluster)


def _progress_bar(total: int, stored: int, shown: bool) -> tqdm:
    note = f" ({stored} from the folder)" if stored else ""
    layout = "sweep {bar:20} {n}/{total} runs" + note + ", {elapsed}{postfix}"
    return tqdm(
        total=total,
        initial=stored,
        file=progress_stream(),
        bar_format=layout,
        disable=not shown,
        mininterval=0.25,
    )


def _report_failures(results: Results) -> None:
    if not results.failures:
        return
    first = results.failures[0]
    where = f"{first.label!r} on seed {first.seed}"
    if len(results.failures) == len(results.outcomes):
        raise RuntimeError(f"Every run of the sweep failed. The first was {where}:\n\n{first.error}")
    warn(
        f"{len(results.failures)} of {len(results.outcomes)} runs failed and have no scores: see "
        f"results.failures. The first was {where}: {cause(first)}",
        RuntimeWarning,
    )


def _report_warnings(results: Results) -> None:
    """Give each of the trials' warnings once, here. Nobody sees what a worker prints."""
    givers = defaultdict(list)
    for outcome in results.outcomes:
        for warning in outcome.warnings:
            givers[warning].append(outcome)
    for (category, text), (first, *others) in list(givers.items())[:MOST_WARNINGS]:
        where = f"{first.label!r} on seed {first.seed}" + f", and {len(others)} more" * bool(others)
        warn(
            f"{text} (In the run of {where}.)",
            RuntimeWarning if category == "RuntimeWarning" else UserWarning,
        )


def _checked_settings(settings: Any) -> dict[Label, Any]:
    if not isinstance(settings, Mapping) or not settings:
        raise TypeError(f"settings must map labels to settings, such as {{'slow': 0.01}}, not {settings!r}.")
    plain = {key.item() if isinstance(key, np.generic) else key: value for key, value in settings.items()}
    for label in plain:
        if not (label is None or isinstance(label, str | int | float)) or label != label:
            raise TypeError(f"A label must be a string or a number, not {label!r}: try str(label).")
    return plain


def _checked_seeds(seeds: Any) -> list[int]:
    if isinstance(seeds, numbers.Number) or not isinstance(seeds, Iterable):
        return list(range(checked("seeds", seeds, Count)))
    listed = [checked("Each seed", seed, Natural) for seed in seeds]
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(
            f"seeds must be a count or a list of different seeds, such as range(10), not {listed}."
        )
    return listed


def _checked_jobs(jobs: int | None) -> int:
    if jobs is not None:
        return int(checked("jobs", jobs, Count))
    if text := os.environ.get("RLCOURSE_JOBS", "").strip():
        return int(checked("RLCOURSE_JOBS", int(text) if text.isdecimal() else text, Count))
    return int(min(joblib.cpu_count(only_physical_cores=True), 8))  # each worker holds a copy of PyTorch
