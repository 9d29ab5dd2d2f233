"""Updates reach a learner's copy, and never cost them an edit."""

import json
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from rlcourse.cli import main

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"


def open_and_run(path):
    """What JupyterLab does to a file, with Shift+Enter on every cell, on Windows."""
    notebook = nbformat.read(path, 4)
    notebook.metadata["language_info"] = {"name": "python", "version": "3.13.1"}
    for cell in notebook.cells:
        cell.id = f"x{cell.id}"
        if cell.cell_type == "code":
            cell.execution_count, cell.outputs = 41, [new_output("stream", text="mine")]
    notebook.cells.append(new_code_cell())
    path.write_bytes(nbformat.writes(notebook).replace("\n", "\r\n").encode())


def edit(path, text="my answer"):
    notebook = nbformat.read(path, 4)
    notebook.cells.append(new_markdown_cell(text))
    nbformat.write(notebook, path)


def texts(folder):
    notebooks = {path.name: nbformat.read(path, 4) for path in folder.glob("*.ipynb")}
    return {name: " + ".join(c.source for c in each.cells if c.source) for name, each in notebooks.items()}


@pytest.fixture
def release(tmp_path, monkeypatch, capsys):
    """Publishes notebooks of one cell, and updates the copy -> what the learner is told."""
    (originals := tmp_path / "source" / "notebooks").mkdir(parents=True)
    monkeypatch.setattr("rlcourse.working_copy.course_root", lambda: originals.parent)

    def release(**sources):
        for name, source in sources.items():
            nbformat.write(new_notebook(cells=[new_code_cell(source)]), originals / f"{name}.ipynb")
        assert main(["start", str(tmp_path / "copy"), "--no-launch"]) == 0
        return capsys.readouterr().out.splitlines()[1:]

    return release


def test_only_a_change_to_the_cells_is_an_edit(release, tmp_path):
    mine = tmp_path / "copy" / "notebooks"
    assert release(run="1", edited="1", same="1", broken="1") == []
    open_and_run(mine / "run.ipynb"), open_and_run(mine / "same.ipynb"), edit(mine / "edited.ipynb")
    (mine / "broken.ipynb").write_bytes(b'{"cells": [')
    before = {path: path.read_bytes() for path in mine.iterdir() if path.stem != "run"}
    assert release(edited="1", same="1") == []  # published again, with other cell ids

    assert release(run="2", edited="2", broken="2", fresh="2") == [
        "New in notebooks/: fresh.ipynb",
        "Updated in notebooks/: run.ipynb",
        "Kept your notebooks/broken.ipynb. The course's newer one is notebooks/broken.new.ipynb.",
        "Kept your notebooks/edited.ipynb. The course's newer one is notebooks/edited.new.ipynb.",
    ]
    assert all(path.read_bytes() == content for path, content in before.items())
    (mine / "broken.ipynb").unlink()
    assert [texts(mine)[f"{name}.ipynb"] for name in ("run", "fresh", "edited.new")] == ["2"] * 3


def test_the_newer_one_beside_is_offered_once_and_is_as_safe_as_any(release, tmp_path):
    mine = tmp_path / "copy" / "notebooks"
    release(a="1"), edit(mine / "a.ipynb"), release(a="2")
    open_and_run(mine / "a.new.ipynb"), release(a="3")
    assert texts(mine) == {"a.ipynb": "1 + my answer", "a.new.ipynb": "3"}
    edit(mine / "a.new.ipynb", "again"), release(a="4")
    assert texts(mine) == {"a.ipynb": "1 + my answer", "a.new.ipynb": "3 + again", "a.new-2.ipynb": "4"}
    (mine / "a.new-2.ipynb").unlink()
    assert release() == [] and len(texts(mine)) == 2
    (mine / "a.ipynb").unlink()
    assert release() == ["Restored in notebooks/: a.ipynb"] and texts(mine)["a.ipynb"] == "4"


def test_a_learners_own_file_survives_a_new_lesson_of_its_name_and_a_lost_manifest(release, tmp_path):
    mine = tmp_path / "copy" / "notebooks"
    release(a="1")
    shutil.copy(mine / "a.ipynb", mine / "b.ipynb"), edit(mine / "a.ipynb")
    (mine.parent / ".rlcourse.json").write_bytes(b"")
    release(b="2")
    assert texts(mine) == {"a.ipynb": "1 + my answer", "a.new.ipynb": "1", "b.ipynb": "1", "b.new.ipynb": "2"}


@pytest.mark.parametrize("stored", ["working_copy_format_1", "working_copy_format_1_sources"])
def test_the_index_of_a_stored_copy_gains_the_new_lessons_after_it_was_opened(stored, tmp_path):
    """The first manifest has only whole-file hashes. Never regenerate either fixture."""
    copy = shutil.copytree(FIXTURES / stored / "copy", tmp_path / "copy")
    open_and_run(copy / "notebooks" / "index.ipynb")
    assert main(["start", str(copy), "--no-launch"]) == 0
    assert texts(copy / "notebooks")["index.ipynb"] == texts(ROOT / "notebooks")["index.ipynb"]
    assert not (copy / "notebooks" / "index.new.ipynb").exists()


def test_every_file_of_the_first_release_has_its_digest():
    manifest = json.loads((FIXTURES / "working_copy_format_1" / "copy" / ".rlcourse.json").read_bytes())
    digests = json.loads((ROOT / "rlcourse" / "first_release_sources.json").read_bytes())
    assert digests.keys() == manifest["files"].keys()


def test_every_link_in_the_copy_leads_to_a_file_in_it(tmp_path):
    assert main(["start", str(tmp_path), "--no-launch"]) == 0
    pages = {path: path.read_text("utf-8") for path in tmp_path.glob("docs/*.md")}
    for path in tmp_path.glob("*/*.ipynb"):
        pages[path] = "\n".join(c.source for c in nbformat.read(path, 4).cells if c.cell_type == "markdown")
    links = [(p, link) for p, text in pages.items() for link in re.findall(r"\]\((?!http)([^)\s#]+)", text)]
    assert (tmp_path / "notebooks" / "26_grpo.ipynb", "../docs/language-models.md") in links
    assert [(path.name, link) for path, link in links if not (path.parent / link).exists()] == []


@pytest.mark.browser
def test_the_index_shows_progress_and_opens_the_manual_as_a_page(jupyter):
    notebook = jupyter.open("notebooks/index.ipynb", height=7000)
    notebook.run_all()
    notebook.expect(notebook.output("show_progress")).to_contain_text("Next: read notebooks/00_autograd")
    notebook.page.get_by_role("link", name="your own environment").click()
    notebook.expect(notebook.page.locator(".jp-MarkdownViewer h1")).to_contain_text("Your own environment")
