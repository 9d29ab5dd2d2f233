"""Showing the library's own code, so that a lesson never holds a copy that could go stale."""

import html
import inspect
import textwrap
from typing import Any

from rlcourse.plots.style import in_notebook


def show_source(*objects: Any, folded: str = "") -> None:
    """Show the source of functions, methods, classes or modules. `folded` hides it behind those words."""
    code = "\n\n\n".join(map(_source_of, objects))
    if not in_notebook():
        print(code)
        return
    from IPython.display import display

    # As Markdown, so that JupyterLab and code hosts highlight it in the reader's own theme.
    fence = "````" if "```" in code else "```"
    names = ", ".join(getattr(thing, "__name__", "an object") for thing in objects)
    text = f"{fence}python\n{code}\n{fence}"
    if folded:
        text = f"<details><summary>{html.escape(folded)}</summary>\n\n{text}\n\n</details>"
    display({"text/markdown": text, "text/plain": f"<source of {names}>"}, raw=True)


def _source_of(thing: Any) -> str:
    try:
        return textwrap.dedent(inspect.getsource(getattr(thing, "fget", thing))).rstrip()
    except (OSError, TypeError):
        raise TypeError(
            f"There is no Python source for {thing!r}: pass a function, class or module written in Python."
        ) from None
