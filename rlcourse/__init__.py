"""rlcourse: the library behind a notebook-first course in deep reinforcement learning.

Importing it registers the course's environments with Gymnasium. PyTorch loads only when it is needed.
"""

import importlib
from typing import TYPE_CHECKING, Any

from rlcourse import envs

if TYPE_CHECKING:
    from rlcourse.checks import check
    from rlcourse.classroom.progress import show_progress
    from rlcourse.loading import load
    from rlcourse.notebook import set_up_notebook
    from rlcourse.parts.datasets import Transitions
    from rlcourse.training.agent import Agent
    from rlcourse.training.collecting import collect
    from rlcourse.training.evaluation import evaluate
    from rlcourse.training.recorder import last_run
    from rlcourse.training.run import Run
    from rlcourse.training.tensorboard import TensorBoard
    from rlcourse.training.watchers import ProgressBar, SaveBest

__all__ = [
    "Agent",
    "ProgressBar",
    "Run",
    "SaveBest",
    "TensorBoard",
    "Transitions",
    "check",
    "collect",
    "envs",
    "evaluate",
    "last_run",
    "load",
    "set_up_notebook",
    "show_progress",
]

_PACKAGES = (
    "algorithms",
    "checks",
    "debugging",
    "experiments",
    "explore",
    "games",
    "language",
    "parts",
    "plots",
    "stepping",
    "training",
)
_HOMES = {
    "Agent": "training.agent",
    "ProgressBar": "training.watchers",
    "Run": "training.run",
    "SaveBest": "training.watchers",
    "TensorBoard": "training.tensorboard",
    "Transitions": "parts.datasets",
    "check": "checks",
    "collect": "training.collecting",
    "evaluate": "training.evaluation",
    "last_run": "training.recorder",
    "load": "loading",
    "set_up_notebook": "notebook",
    "show_progress": "classroom.progress",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"rlcourse.{_HOMES[name]}"), name)
    if name in (*_PACKAGES, "core"):
        return importlib.import_module(f"rlcourse.{name}")
    raise AttributeError(f"module 'rlcourse' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
