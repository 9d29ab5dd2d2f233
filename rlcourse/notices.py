"""Telling the user things: warnings that point at their own line, and where progress is printed."""

import inspect
import sys
import warnings
from typing import TextIO


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("rlcourse", "contextlib"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def progress_stream() -> TextIO:
    """Jupyter paints stderr red, as if something had gone wrong."""
    return sys.stdout if "ipykernel" in sys.modules else sys.stderr
