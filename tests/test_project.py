"""The shape of the repository: which way imports point, and what committed pages may hold."""

import ast
import json
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote

import pytest

import rlcourse
from tools import lowest

ROOT = Path(__file__).parents[1]
LEAVES = {
    "catalogue",
    "files",
    "notices",
}  # they import nothing of ours, so all but `minimal` may import them
ROOMS = {"stepping", "parts", "training"}
MAY_IMPORT = {
    "minimal": set(),
    "envs": set(),
    "stepping": set(),
    "parts": {"stepping"},
    "training": {"stepping", "parts"},
    "language": ROOMS,
    "games": ROOMS,
    "algorithms": {*ROOMS, "language", "games"},
    "debugging": {*ROOMS, "envs", "algorithms"},
    "experiments": {*ROOMS, "envs", "language", "games", "algorithms"},
    "plots": {*ROOMS, "games"},
    "checks": {*ROOMS, "envs", "minimal", "language", "games", "algorithms", "debugging", "experiments"},
    "classroom": {*ROOMS, "minimal", "algorithms", "debugging", "checks", "loading", "working_copy"},
    "explore": {*ROOMS, "envs", "games", "algorithms", "plots", "experiments"},
}
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *NOTEBOOKS, *ROOT.glob("exercises/*.ipynb")]


def imports(*paths):
    for path in paths:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import, which would slip past these tests"
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def ours(names):
    return {name.split(".")[1] for name in names if name.startswith("rlcourse.")}


def prose(path):
    if path.suffix == ".md":
        return path.read_text("utf-8")
    cells = json.loads(path.read_bytes())["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_one_way(package):
    found = set(imports(*(ROOT / "rlcourse" / package).rglob("*.py")))
    assert ours(found) - {package} <= MAY_IMPORT[package] | (set() if package == "minimal" else LEAVES)
    if package in (*ROOMS, "envs", "minimal", "language", "games", "algorithms"):
        assert not {name.split(".")[0] for name in found} & {"matplotlib", "ipywidgets", "IPython"}


def test_every_package_has_a_direction_and_nothing_of_ours_leans_on_the_old_paths():
    assert {path.parent.name for path in ROOT.glob("rlcourse/*/__init__.py")} == MAY_IMPORT.keys()
    assert not ours(imports(*(path for path in ROOT.glob("rlcourse/*.py") if path.stem in LEAVES)))
    sources = [
        path for folder in ("rlcourse", "benchmarks", "tools") for path in ROOT.glob(f"{folder}/**/*.py")
    ]
    assert "core" not in ours(imports(*sources))


def test_each_package_in_the_manual_is_there_after_a_plain_import():
    packages = re.findall(
        r"^\| `rlcourse\.(\w+)` \|", prose(ROOT / "docs" / "api.md").partition("## Tools")[2], re.M
    )
    assert packages and set(packages) <= set(dir(rlcourse))


def test_a_learners_install_has_all_that_the_notebooks_and_the_library_import():
    """The tests run with every extra, so they would not notice. An optional import stands in a function."""
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    given = {re.match(r"[\w-]+", each)[0] for each in needs} | {"ipython", "traitlets", "cycler"}  # theirs
    nodes = [node for path in ROOT.glob("rlcourse/**/*.py") for node in ast.parse(path.read_bytes()).body]
    for path in [*NOTEBOOKS, *ROOT.glob("solutions/*.ipynb")]:
        code = [
            cell["source"] for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"
        ]
        nodes += [node for source in code for node in ast.walk(ast.parse("".join(source)))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    tops = {name.split(".")[0] for name in names} - {"rlcourse", *sys.stdlib_module_names}
    homes = metadata.packages_distributions()
    assert {top for top in tops if not given & set(map(str.lower, homes.get(top, [top])))} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.name}")
def test_links_lead_somewhere(page):
    def plain(text):
        return re.sub(r"\W", "", unquote(text)).lower()

    for link in re.findall(r"\]\((?!http)([^)\s]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or plain(anchor) in map(plain, re.findall(r"^#+ (.+)", prose(target), re.M)), link


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_committed_outputs_are_clean(path):
    text = path.read_text("utf-8")
    outputs = [output for cell in json.loads(text)["cells"] for output in cell.get("outputs", [])]
    assert len(text) < 600_000 and "widget-view" not in text and "widget-state" not in text
    assert not [each for each in outputs if each["output_type"] == "error" or each.get("name") == "stderr"]
    shown = json.dumps([each.get("text") or each["data"].get("text/plain") for each in outputs])
    assert not re.search(r"/(home|tmp|Users|work)/| at 0x|\"None\"", shown)


def test_the_example_of_a_sweep_shows_what_its_page_says(tmp_path, monkeypatch, other_tests_unimported):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", prose(ROOT / "docs" / "sweeps.md"), re.S)
    exec(example, names := {"__name__": "__main__"})
    assert [list(scores) for scores in names["results"].scores().values()] == [[-13] * 3] * 2
    careful, bold = (
        [returns[-40:].mean() for _, returns in runs] for runs in names["results"].curves().values()
    )
    assert max(bold) < 3 * min(careful)


def test_the_lowest_pillow_can_size_the_font_of_a_replay():
    """`ImageFont.load_default` takes a size from 10.1 on."""
    (pin,) = [each for each in lowest.pins() if each.startswith("pillow==")]
    assert tuple(map(int, pin.partition("==")[2].split("."))) >= (10, 1)


@pytest.mark.parametrize("page", ["api.md", "own-environment.md"])
def test_the_examples_in_the_docs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", prose(ROOT / "docs" / page), re.S)
    exec("\n".join(examples), names := {})
    assert names["run"].steps >= names["run"].config.steps
