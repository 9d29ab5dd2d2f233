"""Notebooks for Colab, which opens one file alone: each installs the library, and has no relative link."""

import argparse
import posixpath
import re
from pathlib import Path

import nbformat
from nbformat import NotebookNode

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ("notebooks", "exercises", "solutions")
BRANCH = "gh-pages"  # where .github/workflows/site.yml puts the site. Colab reads the notebooks from there


def repository(text: str) -> str:
    """The one setting that holds the course's address. It goes into commands, so it is held to this form."""
    found = re.fullmatch(r"(https://github\.com/[\w-]+/[\w.-]+?)(\.git)?/?", text.strip(), re.ASCII)
    if not found:
        raise argparse.ArgumentTypeError(f"give it as https://github.com/OWNER/NAME, not {text!r}")
    return found[1]


def in_colab(name: str, address: str) -> str:
    """`name` is a notebook's path in the repository."""
    home = address.replace("github.com", "colab.research.google.com/github", 1)
    return f"{home}/blob/{BRANCH}/colab/{name}"


def absolute(link: str, name: str, address: str) -> str:
    file, mark, anchor = link.partition("#")
    target = posixpath.normpath(posixpath.join(posixpath.dirname(name), file))
    if target == "notebooks/index.ipynb":  # it reads saved workbooks, which Colab keeps elsewhere
        return f"{address}#syllabus"
    if target.endswith(".ipynb"):
        return in_colab(target, address)
    if target.endswith(".svg"):
        return f"{address.replace('github.com', 'raw.githubusercontent.com', 1)}/HEAD/{target}"
    return f"{address}/blob/HEAD/{target}{mark}{anchor}"


def edition(name: str, address: str) -> NotebookNode:
    notebook = nbformat.read(ROOT / name, 4)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            relative = r"(?<=\]\()(?!http|#)[^)\s]+\.(?:ipynb|svg|md)[^)\s]*"
            cell.source = re.sub(relative, lambda link: absolute(link[0], name, address), cell.source)
    install = f'# Run this once for each new runtime.\n%pip install --quiet "rlcourse @ git+{address}"'
    notebook.cells.insert(0, nbformat.v4.new_code_cell(install, id="install"))
    return notebook


def write_all(folder: Path, address: str) -> None:
    for room in FOLDERS:
        (folder / room).mkdir(parents=True)
        for path in ROOT.glob(f"{room}/*.ipynb"):
            if path.stem != "index":
                nbformat.write(edition(f"{room}/{path.name}", address), folder / room / path.name)
