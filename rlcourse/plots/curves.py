"""Curves of one run, and comparisons that show how much the seeds differ."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from rlcourse.plots.style import BLUE, GREY, INK, RED, axes_or_new, colour_and_dashes, label_steps, styled
from rlcourse.training import Run
from rlcourse.training.config import Count, checked

Curve = Run | tuple[ArrayLike, ArrayLike]
Y_LABELS = {"returns": "return", "lengths": "episode length", "validations": "validation return"}


def moving_mean(values: ArrayLike, window: int) -> np.ndarray:
    """The mean of each value and those just before it, up to `window` in all: [T] -> [T]."""
    totals = np.concatenate([[0.0], np.cumsum(values)])
    ends = np.arange(1, len(totals))
    starts = np.maximum(ends - window, 0)
    return (totals[ends] - totals[starts]) / (ends - starts)


def smoothed(steps: np.ndarray, values: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray]:
    """A moving mean with one point for each step. Episodes that end together would draw a staircase."""
    last = np.diff(steps, append=np.inf) != 0
    return steps[last], moving_mean(values, window)[last]


def block_means(values: ArrayLike, block: int) -> tuple[np.ndarray, np.ndarray]:
    """[T] -> the index at which each block ends, and its mean. The last block may be short."""
    values = np.asarray(values, float)
    starts = np.arange(0, len(values), block)
    ends = np.minimum(starts + block, len(values))
    return ends - 1, np.add.reduceat(values, starts) / (ends - starts)


def title_of(run: Run) -> str:
    return f"{run.algorithm} on {run.env_name}, seed {run.seed}"


def counted(run: Run) -> str:
    """The label of a run's horizontal axis."""
    return "environment steps" if run.unit == "steps" else run.unit


def draw_progress(ax: Axes, run: Run, window: int) -> list[float]:
    """Draw the returns, or failing those the validations, or failing those the first loss -> the values."""
    if run.has_episodes:
        name = "return"
        draw_returns(ax, run, window)
    elif run.validations or not run.logged_at:
        name = "validation score"
        draw_validations(ax, run)
    else:
        name = next(iter(run.losses | run.diagnostics))
        ax.plot(*run.curve(name), color=BLUE, label=name.replace("_", " "))
    ax.set_ylabel(name.replace("_", " "))
    logged = [value for value in (run.losses | run.diagnostics).get(name, []) if math.isfinite(value)]
    return [*run.returns, *run.curve("validations")[1]] or logged


def draw_returns(ax: Axes, run: Run, window: int) -> None:
    steps, returns = run.curve()
    every = len(steps) // 1500 + 1  # more dots than this only make a larger file
    ax.plot(steps[::every], returns[::every], ".", color="#A8CDE4", markersize=3, label="training episode")
    steps, means = smoothed(steps, returns, window)
    every = len(steps) // 1500 + 1  # there are fewer of these, where many episodes end together
    ax.plot(steps[::every], means[::every], color=BLUE, label=f"mean of last {window}")
    draw_validations(ax, run)


def draw_validations(ax: Axes, run: Run) -> None:
    if run.validations:
        ax.plot(*run.curve("validations"), "D-", color=RED, markersize=3.5, linewidth=1, label="validation")


@styled()
def learning_curve(run: Run, window: int = 20, *, ax: Axes | None = None) -> None:
    """Each training episode's return, their moving mean, and the validation scores if there are any.

    A run that plays no episodes shows its validation scores, or else its first loss.
    """
    window = checked("window", window, Count)
    _require_run(run)
    ax = axes_or_new(ax)
    draw_progress(ax, run, window)
    label_steps(ax, counted(run))
    ax.set_title(title_of(run))
    if ax.lines:
        ax.legend()


@styled()
def diagnostics(run: Run, *names: str, ax: Axes | Sequence[Axes] | None = None) -> None:
    """One panel for each named curve of a run. With no names, all of its losses and diagnostics."""
    import matplotlib.pyplot as plt

    _require_run(run)
    names = names or (*run.losses, *run.diagnostics)
    if not names:
        raise ValueError("This run has logged no losses or diagnostics: try learning_curve(run).")
    curves = [run.curve(name) for name in names]
    if ax is None:
        columns = 2 if len(names) == 4 else min(len(names), 3)
        rows = math.ceil(len(names) / columns)
        figure = plt.figure(figsize=(5 + 1.4 * columns, 0.4 + 2.2 * rows))
        ax = [figure.add_subplot(rows, columns, place + 1) for place in range(len(names))]
    panels = [ax] if isinstance(ax, Axes) else list(ax)
    if len(panels) != len(names):
        raise ValueError(f"ax must hold one Axes for each of the {len(names)} curves, not {len(panels)}.")
    for panel, name, (steps, values) in zip(panels, names, curves):
        panel.plot(steps, values, color=BLUE, linewidth=1.2)
        label_steps(panel, counted(run))
        panel.set_ylabel(Y_LABELS.get(name, name.replace("_", " ")))


def across_seeds(curves: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """S curves -> shared steps [P], and each curve there [S,P]. One that stops early keeps its last value."""
    first, last = min(steps[0] for steps, _ in curves), max(steps[-1] for steps, _ in curves)
    shared = np.unique(np.concatenate([steps for steps, _ in curves]))
    if len(shared) > 400:
        shared = np.linspace(first, last, 400)
    return shared, np.array([np.interp(shared, steps, values) for steps, values in curves])


@styled()
def compare_curves(
    groups: Mapping[Any, Sequence[Curve]],
    name: str = "returns",
    *,
    window: int | None = None,
    xlabel: str = "environment steps",
    ylabel: str | None = None,
    title: str = "",
    ax: Axes | None = None,
) -> None:
    """For each label, the mean over seeds, in a band from the lowest seed to the highest.

    A seed is a Run, whose curve `name` is drawn, or a pair (steps, values). `window` is the length of a
    moving mean: by default 20 for a Run's episodes, and otherwise 1. A seed that stopped early keeps its
    last value. With more than 20 seeds, the band holds the middle 80% of them.
    """
    window = checked("window", window, Count | None)
    _refuse_results(groups, "curves")
    _require_groups(groups)
    seeds = {label: [_points(curve, name, window) for curve in group] for label, group in groups.items()}
    ax = axes_or_new(ax)
    many = max(map(len, seeds.values())) > 20
    for index, (label, curves) in enumerate(seeds.items()):
        steps, values = across_seeds(curves)
        look = colour_and_dashes(index)
        low, high = np.percentile(values, [10, 90] if many else [0, 100], axis=0)
        ax.fill_between(steps, low, high, color=look["color"], alpha=0.15, linewidth=0)
        ax.plot(steps, values.mean(axis=0), label=str(label), **look)
    units = {counted(curve) for group in groups.values() for curve in group if isinstance(curve, Run)}
    label_steps(ax, " or ".join(sorted(units)) if units and xlabel == "environment steps" else xlabel)
    ax.set(ylabel=ylabel or Y_LABELS.get(name, name.replace("_", " ")), title=title)
    counts = sorted({len(curves) for curves in seeds.values()})
    count = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    note = f"mean and {'middle 80%' if many else 'range'} of {count} seeds" if counts != [1] else None
    ax.legend(title=note, title_fontsize=8, alignment="left")


@styled()
def compare_scores(
    groups: Mapping[Any, ArrayLike],
    *,
    xlabel: str = "return",
    mark: float | None = None,
    title: str = "",
    ax: Axes | None = None,
) -> None:
    """A row for each label, with a dot for each seed and a bar at their mean. `mark` draws a line."""
    _refuse_results(groups, "scores")
    rows = {label: np.asarray(scores, float).ravel() for label, scores in dict(groups).items()}
    _require_groups(rows)
    ax = axes_or_new(ax, (7.0, 1.0 + 0.42 * len(rows) + 0.25 * bool(title)))
    for row, scores in enumerate(rows.values()):
        heights = row + np.linspace(-0.3, 0.3, len(scores) + 2)[1:-1]  # so that equal scores all show
        ax.plot(scores, heights, "o", color=colour_and_dashes(row)["color"], markersize=5, alpha=0.75)
        ax.plot([scores.mean()] * 2, [row - 0.36, row + 0.36], color=INK, linewidth=2)
    if mark is not None:
        ax.axvline(mark, color=GREY, linestyle="--", linewidth=1)
    ax.set_yticks(range(len(rows)), [str(label) for label in rows])
    ax.set(xlabel=f"{xlabel} (dots: seeds, bar: mean)", ylim=(len(rows) - 0.5, -0.5), title=title)
    ax.grid(False, axis="y")


def _points(curve: Curve, name: str, window: int | None) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(curve, Run):
        steps, values = curve.curve(name)
        window = window or (20 if name in ("returns", "lengths") else 1)
    else:
        try:
            steps, values = np.asarray(curve, float)
            len(steps)
        except (TypeError, ValueError):
            raise ValueError("Each seed must be a Run or a pair (steps, values) of equal length.") from None
    if not len(steps):
        raise ValueError(f"One of these has no {name} yet: train for more steps, or name another curve.")
    return smoothed(steps, values, window or 1)


def _refuse_results(groups: object, method: str) -> None:
    if callable(getattr(groups, method, None)):
        raise ValueError(f"Pass results.{method}(), and not a sweep's results themselves.")


def _require_groups(groups: Mapping[Any, Any]) -> None:
    if not (isinstance(groups, Mapping) and groups) or not all(
        hasattr(group, "__len__") and len(group) for group in groups.values()
    ):
        raise ValueError("Pass a dict from each label to a list that has one entry for each seed.")


def _require_run(run: Run) -> None:
    if not isinstance(run, Run):
        raise TypeError(f"Pass the Run that train returned, not {type(run).__name__}.")
