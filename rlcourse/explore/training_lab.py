"""The lab: real agents, trained on request in a process of their own so that the notebook stays free."""

import contextlib
import contextvars
import dataclasses
import html
import json
import signal
import subprocess
import sys
import threading
import traceback
from typing import Any

import ipywidgets as widgets
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rlcourse.explore.accessibility import copyable, set_available
from rlcourse.explore.explorer import Explorer
from rlcourse.explore.sliders import int_slider, log_slider, look, slider
from rlcourse.plots.curves import moving_mean
from rlcourse.plots.style import colour_and_dashes, label_steps

ENV, STEPS, MOST_SHOWN = "CartPole-v1", 50_000, 8
WINDOW = 40  # episodes in each mean, as in what a Run prints
# For each algorithm: its label, the field that the clip slider sets, that field's label and first value,
# and its other settings. None of them validates or stops early, which would hide the differences.
RECIPES: dict[str, tuple[str, str, str, float, dict[str, Any]]] = {
    "ppo": ("PPO", "clip", "ratio clip", 0.2, {"hidden": (32, 32), "batch_size": 1024}),
    "dqn": ("DQN", "gradient_clip", "gradient clip, by value", 100, {"learning_rate": 0.003}),
    "a2c": ("A2C", "gradient_clip", "gradient clip, by norm", 0.5, {}),
    "reinforce": ("REINFORCE", "gradient_clip", "gradient clip, by norm", 100, {"num_envs": 4}),
}


@dataclasses.dataclass
class Experiment:
    """One press of Train. `curves` holds (steps, returns) for each seed, as far as it has got."""

    label: str
    code: str
    curves: dict[int, tuple[list[int], list[float]]] = dataclasses.field(default_factory=dict)
    cut_short: str = ""  # "stopped early" or "failed", if it was

    def title(self, gap: str = " ") -> str:
        return f"{self.label}{gap}({self.cut_short})" if self.cut_short else self.label


class Lab(Explorer):
    def __init__(self) -> None:
        self.experiments: list[Experiment] = []
        self._shown = False
        # Colab shows no change that a thread makes to a widget, so there a click lasts as long as its run.
        self._threadless = "google.colab" in sys.modules
        self.idle, self._drawing = threading.Event(), threading.RLock()
        self._worker = start_worker()  # now, so that it has imported torch by the time Train is pressed
        super().__init__(self._prepare, self._draw, (8.4, 3.6))
        choices = [(recipe[0], name) for name, recipe in RECIPES.items()]
        self.algorithm = widgets.Dropdown(options=choices, **look("algorithm"))
        self.gamma, self.clip = slider("gamma", 0.99, 0, 1), log_slider("", 1, 0.001, 100)
        self.seeds = int_slider("seeds", 3, 1, 5)
        self.train, self.stop, self.clear = (
            widgets.Button(description=d) for d in ("Train", "Stop", "Clear")
        )
        self.train.button_style = "primary"
        self.code = widgets.HTML(layout={"max_width": f"{self._width}px"})
        self.row.children = [self.algorithm, self.seeds, self.gamma, self.clip]
        buttons = widgets.HBox([self.train, self.stop, self.clear])
        if self._threadless:  # a busy kernel would not hear a press of Stop
            advice = widgets.HTML("Cells wait while it trains. To stop early, interrupt the runtime.")
            buttons.children = [self.train, self.clear, advice]
        self.children = [self.row, buttons, *self.children[1:], self.code]
        self.algorithm.observe(self._choose, "value")
        self.train.on_click(self._start)
        self.stop.on_click(lambda _: self._tell_worker("stop"))
        self.clear.on_click(self._clear)
        self._choose()
        self._set_idle(True)

    def redraw(self, change: object = None) -> None:
        with self._drawing:
            with self.canvas.frame():
                words = self._draw(self.canvas.figure)
            self.image.value, self.caption.value = self.canvas.png(), html.escape(words)

    def close(self) -> None:
        self._end_worker()
        super().close()

    def _ipython_display_(self) -> None:
        self._shown = True
        super()._ipython_display_()

    def _end_worker(self) -> None:
        self._worker.kill()
        self._worker.wait()

    def _choose(self, change: object = None) -> None:
        _, _, self.clip.description, self.clip.value, _ = RECIPES[self.algorithm.value]

    def _set_idle(self, idle: bool) -> None:
        with self._drawing:
            for button in (self.train, self.stop, self.clear):
                set_available(button, idle != (button is self.stop))
            if self._threadless:  # or a press would wait in line, and count once the run is over
                self.train.disabled = self.clear.disabled = not idle
            (self.idle.set if idle else self.idle.clear)()

    def _is_idle(self) -> bool:
        with self._drawing:  # so that a button which already looks available is never ignored
            return self.idle.is_set()

    def _clear(self, _: object) -> None:
        if self._is_idle():
            self.experiments.clear()
            self._show_experiments()

    def _show_experiments(self) -> None:
        self.code.value = "".join(
            f'<div style="line-height:1.4;margin:.4em 0">{html.escape(each.title())}<br>'
            f"{copyable(each.code, f'Python that repeats {each.label}')}</div>"
            for each in reversed(self.experiments)
        )
        self.redraw()
        if self._shown:
            self._show_stand_in(update=True)  # so that a saved notebook keeps the curves

    def _start(self, _: object) -> None:
        if not self._is_idle():
            return
        name, gamma, clip = self.algorithm.value, self.gamma.value, self.clip.value
        label, field, _, _, others = RECIPES[name]
        settings = {"gamma": gamma, field: clip, "steps": STEPS, **others}
        config = f"{name}.Config({', '.join(f'{key}={value!r}' for key, value in settings.items())})"
        code = f'runs = [{name}.train("{ENV}", {config}, seed=s) for s in range({self.seeds.value})]'
        code = f"from rlcourse.algorithms import {name}; {code}"
        title = f"{len(self.experiments) + 1}. {label}, γ {gamma}, clip {clip:.15g}"
        self.experiments.append(Experiment(title, code))
        self.error.value = ""
        self._set_idle(False)
        order = {"algorithm": name, "env": ENV, "settings": settings, "seeds": self.seeds.value}
        if self._worker.poll() is not None:
            self._worker = start_worker()
        self._tell_worker(order)
        if self._threadless:
            self._follow_here(self.experiments[-1])
        else:
            self._follow_in_a_thread(self.experiments[-1])

    def _follow_here(self, experiment: Experiment) -> None:
        # An interrupt does what Stop does. As an exception, it could leave a frame half drawn.
        usual = signal.signal(signal.SIGINT, lambda *_: self._tell_worker("stop"))
        try:
            self._show_experiments()
            self._follow(experiment)
        finally:
            signal.signal(signal.SIGINT, usual)

    def _follow_in_a_thread(self, experiment: Experiment) -> None:
        self._show_experiments()
        # In this click's context, or its messages would pass for answers to whatever the browser asked last.
        follow = contextvars.copy_context().run
        threading.Thread(target=follow, args=(self._follow, experiment), daemon=True).start()

    def _tell_worker(self, message: object) -> None:
        with contextlib.suppress(OSError):  # `_follow` reports a worker that has died
            print(json.dumps(message), file=self._worker.stdin, flush=True)

    def _follow(self, experiment: Experiment) -> None:
        try:
            ending = self._draw_news(experiment)
        except Exception:
            self._end_worker()  # its unread news would be taken for the next experiment's
            ending = {"error": traceback.format_exc()}
        try:
            if "error" in ending:
                experiment.cut_short = "failed"
                self.show_error(ending["error"])
            elif ending["stopped"]:
                experiment.cut_short = "stopped early"
            self._show_experiments()
        finally:
            self._set_idle(True)

    def _draw_news(self, experiment: Experiment) -> dict[str, Any]:
        """-> the worker's last piece of news, which says how the experiment ended."""
        for line in self._worker.stdout or ():
            news = json.loads(line)
            if "seed" not in news:
                return news
            experiment.curves[news["seed"]] = news["steps"], news["returns"]
            self.redraw()
        self._end_worker()
        return {"error": "The training process ended unexpectedly. Press Train to start another."}

    def _prepare(self, figure: Figure) -> None:
        ax = figure.add_axes((0.08, 0.14, 0.6, 0.77), autoscale_on=False, xlim=(0, STEPS), ylim=(0, 510))
        ax.set(
            ylabel=f"return, mean of {WINDOW} episodes",
            title="CartPole while exploring: a line for each seed",
        )
        label_steps(ax)

    def _draw(self, figure: Figure) -> str:
        (ax,) = figure.axes
        if not self.experiments:
            ax.text(STEPS / 2, 250, "Press Train.", ha="center")
            return ""
        handles = []
        for index, experiment in list(enumerate(self.experiments))[-MOST_SHOWN:]:
            style = colour_and_dashes(index)
            handles.append(Line2D([], [], label=experiment.title("\n"), **style))
            for steps, returns in experiment.curves.values():
                ax.plot(steps, moving_mean(returns, WINDOW), linewidth=1.3, **style)
        figure.legend(handles=handles, loc="upper left", bbox_to_anchor=(0.68, 0.93), fontsize=8)
        latest, run = self.experiments[-1], f"run {len(self.experiments)}"
        if latest.cut_short:
            run += f" ({latest.cut_short})"
        ends = ", ".join(f"{moving_mean(returns, WINDOW)[-1]:.0f}" for _, returns in latest.curves.values())
        return f"Latest returns of {run}: {ends}." if ends else f"No episode has ended in {run}."


def start_worker() -> "subprocess.Popen[str]":
    command = [sys.executable, "-m", "rlcourse.explore.lab_worker"]
    # A session of its own, so that Jupyter's interrupt button leaves it alone. It ends when its input closes.
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8", start_new_session=True)


_lab: Lab | None = None


def lab() -> Lab:
    """Pick an algorithm, gamma and a clip, and train it on several seeds over the earlier runs.

    A kernel has one lab, until it is closed. Calling this again shows it again, even while it trains.
    In Colab, cells wait until a run has ended, and an interrupt stops it.
    """
    global _lab
    if _lab is None or _lab.comm is None:
        _lab = Lab()
    return _lab
