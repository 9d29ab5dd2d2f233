"""The pages that Sphinx reads: the notebooks and docs, fitted for reading, and lists of them."""

import base64
import re
import shutil
import string
from collections.abc import Iterable, Mapping
from pathlib import Path

import nbformat

from rlcourse.catalogue import LESSONS, PARTS
from rlcourse.checks import bank
from tools import questions, tables
from tools.website import hosted
from tools.website.frames import Frames
from tools.website.links import with_slugs
from tools.website.reading import for_reading, relinked

HERE, ROOT = Path(__file__).parent, hosted.ROOT


def write_all(source: Path, explorers: Mapping[str, Frames], address: str) -> None:
    for folder in ("docs", "examples", "notebooks/diagrams"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    for path in source.glob("docs/*.md"):
        path.write_text(relinked(path.read_text("utf-8")), "utf-8")
    for room in hosted.FOLDERS:
        (source / room).mkdir(exist_ok=True)
        for path in ROOT.glob(f"{room}/*.ipynb"):
            if path.stem != "index":
                name = f"{room}/{path.name}"
                nbformat.write(for_reading(name, explorers, address), source / name)
    for name, text in lists(explorers, address).items():
        (source / name).write_text(text, "utf-8")
    for name, replay in zip(("before", "after"), replays_of_the_tour(), strict=True):
        (source / f"{name}.gif").write_bytes(replay)


def replays_of_the_tour() -> list[bytes]:
    cells = nbformat.read(ROOT / "notebooks" / "tour.ipynb", 4).cells
    shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    return [base64.b64decode(each["image/png"]) for each in shown if "<replay" in each.get("text/plain", "")]


def toctree(entries: Iterable[str], caption: str = "") -> str:
    return "\n".join(
        ["```{toctree}", ":hidden:", *[f":caption: {caption}"] * bool(caption), "", *entries, "```"]
    )


def sidebar() -> str:
    manual = re.findall(r"^\| \[(.+?)\]\(docs/([\w-]+)\.md\)", (ROOT / "README.md").read_text("utf-8"), re.M)
    start = ["The tour <notebooks/tour>", "Lessons and routes <notebooks/index>", "docs/running"]
    sections = {"Start": start}
    for part in PARTS:
        sections[part.title] = [f"{e.number}. {e.title} <notebooks/{e.notebook}>" for e in part.lessons]
    sections["Practice"] = ["exercises/index", "exercises/projects", "notebooks/playground"]
    sections["Look up"] = ["notebooks/glossary", "docs/questions"]
    sections["Manual"] = [
        f"{title} <docs/{name}>" for title, name in manual if name not in ("questions", "running")
    ]
    return "\n\n".join(toctree(entries, caption) for caption, entries in sections.items())


def cards() -> str:
    """The lessons in their parts."""
    parts = [
        f"```{{container}} part\n**{part.title}**\n\n{part.about}\n\n"
        + "\n".join(
            f"{e.number}. [{e.title}](notebooks/{e.notebook}.ipynb): {e.question}" for e in part.lessons
        )
        + "\n```"
        for part in PARTS
    ]
    return "\n\n".join(["````{container} parts", *parts, "````"])


def lists(explorers: Mapping[str, Frames], address: str) -> dict[str, str]:
    """The pages that only the site has, by path."""
    books = [
        (
            f"[{each.number}. {each.title}]({each.notebook}.ipynb)",
            tables.as_code(exercise.name for exercise in bank.workbook(each.workbook).exercises),
        )
        for each in LESSONS
    ]
    values = {
        "lessons": len(LESSONS),
        "questions": questions.index().count("\n- ["),
        "exercises": sum(len(book.exercises) for book in bank.workbooks().values()),
        "gamma": explorers["gamma"].html(""),
        "cards": cards(),
        "front_routes": tables.route_list("notebooks/"),
        "routes": tables.route_list(),
        "contents": tables.contents(),
        "clone": f"git clone {address} rlcourse\ncd rlcourse\n" if address else "",
        "sidebar": sidebar(),
        "workbooks": tables.table(["Workbook", "You write"], books),
        "workbook_tree": toctree(f"{e.number}. {e.title} <{e.notebook}>" for e in LESSONS),
        "projects": tables.project_list().replace("](exercises/", "]("),
        "project_tree": toctree(each.project for each in LESSONS if each.project),
    }
    places = {
        "front": "index",
        "lessons": "notebooks/index",
        "workbooks": "exercises/index",
        "projects": "exercises/projects",
    }
    texts = {place: (HERE / "texts" / f"{name}.md").read_text("utf-8") for name, place in places.items()}
    return {
        f"{place}.md": with_slugs(string.Template(text).substitute(values)) for place, text in texts.items()
    }
