"""docs/questions.md, from the lessons' "### Q:" headings."""

import json
import re
from pathlib import Path
from urllib.parse import quote

from rlcourse.catalogue import LESSONS

ROOT = Path(__file__).resolve().parents[1]


def headings(lesson: Path) -> tuple[str, list[str]]:
    """A lesson's title, and its questions."""
    cells = json.loads(lesson.read_text("utf-8"))["cells"]
    prose = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    return re.findall(r"^# (.+)", prose, re.M)[0], re.findall(r"^### Q: (.+)", prose, re.M)


def anchor(question: str) -> str:
    """Jupyter names a heading by its rendered text, with hyphens for spaces."""
    text = re.sub(r"`([^`]*)`|\*", lambda match: match[1] or "", f"Q: {question}")
    return quote(text.strip().replace(" ", "-"), safe=":?,'")


def index() -> str:
    sections, count = [], 0
    for lesson in (ROOT / "notebooks" / f"{each.notebook}.ipynb" for each in LESSONS):
        title, questions = headings(lesson)
        links = [f"- [{question}](../notebooks/{lesson.name}#{anchor(question)})" for question in questions]
        sections.append("\n".join([f"## {title}", "", *links]))
        count += len(questions)
    intro = f"The {count} questions that the lessons answer.\n\n<!-- python -m tools.generate writes this -->"
    return "\n\n".join(["# Questions", intro, *sections]) + "\n"


def generate() -> dict[Path, str]:
    return {Path("docs/questions.md"): index()}
