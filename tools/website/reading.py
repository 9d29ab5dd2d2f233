"""A notebook, fitted for a reader who has no kernel."""

import re
from collections.abc import Mapping

import nbformat
from nbformat import NotebookNode

from tools.website import hosted
from tools.website.frames import Frames
from tools.website.links import with_slugs

STILL = '<p class="still">Here this explorer is a still picture. Run the notebook to use its controls.</p>'


def relinked(markdown: str) -> str:
    """The site has its own index, since the notebook is about the reader's own copy."""
    return re.sub(r"(\]\([\w./]*index)\.ipynb", r"\1.md", with_slugs(markdown))


def for_reading(name: str, explorers: Mapping[str, Frames], address: str) -> NotebookNode:
    """`name` is its path in the repository."""
    notebook, predicted = nbformat.read(hosted.ROOT / name, 4), False
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source, predicted = relinked(cell.source), ends_in_a_prediction(cell.source)
            continue
        fit_outputs(cell, explorers)
        if predicted and "explore." not in cell.source:  # its output would give the answer away
            cell.metadata["tags"] = ["hide-cell"]
    if any(cell.cell_type == "code" for cell in notebook.cells):
        title, _, rest = notebook.cells[0].source.partition("\n")
        notebook.cells[0].source = f"{title}\n\n{how_to_run(name, address)}\n{rest}"
    notebook.metadata["language_info"]["pygments_lexer"] = "ipython3"
    if name.startswith("solutions/"):  # one link away from its workbook, and never met by accident
        notebook.metadata.update(orphan=True, nosearch=True)
    return notebook


def ends_in_a_prediction(markdown: str) -> bool:
    last = re.sub(r"<details>.*?</details>", "", markdown, flags=re.S).strip().rpartition("\n\n")[2]
    return "**Predict" in last


def how_to_run(name: str, address: str) -> str:
    colab = f" or [open it in Colab]({hosted.in_colab(name, address)})" if address else ""
    words = "On this page, every cell has been run for you. " * name.startswith("notebooks/")
    words += "The first four explorers work here too. " * name.endswith("playground.ipynb")
    words += f"To run the cells yourself, [set up the course](../docs/running.md){colab}."
    return f"```{{container}} how-to-run\n{words}\n```"


def as_html(text: str) -> NotebookNode:
    return nbformat.v4.new_output("display_data", {"text/html": text})


def fit_outputs(cell: NotebookNode, explorers: Mapping[str, Frames]) -> None:
    called = re.fullmatch(r"explore\.(\w+)\(\)", cell.source.strip())
    if called and called[1] in explorers:
        cell.outputs = [as_html(explorers[called[1]].html("../"))]
        return
    alt, fitted = "What the code above draws", []
    for output in cell.outputs:
        if "image/png" in output.get("data", {}):
            output.metadata = {}  # with no fixed size, it shrinks on a phone
            words = output.data["text/plain"]
            fitted += [as_html(STILL)] * words.startswith("An explorer")
            alt = f"A {words.strip('<>')}" if words.startswith("<replay") and len(cell.outputs) == 1 else alt
        fitted.append(output)
    cell.outputs, cell.metadata["mystnb"] = fitted, {"image": {"alt": alt}}
