"""The verdict on one answer, as text and as HTML."""

import dataclasses
import html
import re
from collections.abc import Sequence

COLOURS = {"passed": "#009e73", "not started": "#999999"}


@dataclasses.dataclass(frozen=True, repr=False)
class Result:
    """What `check` returns. It is true if the answer passed."""

    exercise: str
    status: str  # "passed", "wrong", "error", "timeout" or "not started"; a submission can be "crashed"
    hint: str = ""
    details: str = ""  # the smallest failing input, with the expected and actual results
    mistake: str = ""  # the name of the known mistake that the answer matches, if any

    @classmethod
    def not_started(cls, exercise: str, where: str = "") -> "Result":
        return cls(exercise, "not started", "Replace `raise NotImplementedError` with your answer.", where)

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join(filter(None, [f"{self.exercise}: {self.status}", self.hint, self.details]))

    def _repr_html_(self) -> str:
        hint = re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(self.hint))
        details = f"<pre>{html.escape(self.details)}</pre>" if self.details else ""
        if details and self.mistake:
            details = f"<details><summary>An input that shows it</summary>{details}</details>"
        return (
            f'<div style="border-left:4px solid {COLOURS.get(self.status, "#d55e00")};padding:.3em .8em">'
            f"<b>{html.escape(self.exercise)}: {html.escape(self.status)}</b>"
            f'<div style="white-space:pre-wrap">{hint}</div>{details}</div>'
        )


def progress_table(results: Sequence[Result]) -> str:
    width = max(len(result.exercise) for result in results)
    rows = [f"{result.exercise:<{width}}  {result.status}" for result in results]
    return "\n".join([*rows, f"{sum(result.passed for result in results)} of {len(results)} passed"])
