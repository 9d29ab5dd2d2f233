"""A learner's own copy of the course, which updates without touching their edits."""

import dataclasses
import hashlib
import json
from pathlib import Path

from rlcourse.files import unused, write_atomically

PATTERNS = (
    "notebooks/*.ipynb",
    "notebooks/diagrams/*.svg",
    "exercises/*.ipynb",
    "solutions/*.ipynb",
    "docs/*.md",
    "examples/*.py",
)
# {"format": 1, "files": {...}, "sources": {...}}. By relative path, of the version that was put there:
# the SHA-256 of the whole file, and its `source_digest`.
MANIFEST, FORMAT = ".rlcourse.json", 1
# The first release's manifests have no "sources", so this file holds them. Never regenerate it.
FIRST_SOURCES = Path(__file__).with_name("first_release_sources.json")


@dataclasses.dataclass
class Changes:
    """Relative paths. `beside` has, for each edited file, where the course's newer version now is."""

    is_first: bool
    added: list[str] = dataclasses.field(default_factory=list)
    restored: list[str] = dataclasses.field(default_factory=list)
    updated: list[str] = dataclasses.field(default_factory=list)
    beside: dict[str, str] = dataclasses.field(default_factory=dict)

    def report(self, folder: Path) -> str:
        count = len(self.added) + len(self.restored) + len(self.updated)
        lines = [f"Your copy of the course is in {folder} ({count} files added or updated)."]
        kinds = {"New": self.added * (not self.is_first), "Updated": self.updated, "Restored": self.restored}
        for kind, names in kinds.items():
            # A solution comes with its workbook, and a diagram with its lesson.
            for room in ("notebooks", "exercises"):
                paths = [path for path in map(Path, names) if path.parent.name == room]
                lines += [f"{kind} in {room}/: {', '.join(path.name for path in paths)}"] * bool(paths)
        lines += [f"Kept your {name}. The course's newer one is {new}." for name, new in self.beside.items()]
        return "\n".join(lines)


def course_root() -> Path:
    """Where the originals are: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parent
    return package / "course" if (package / "course").is_dir() else package.parent


def lay_out(destination: Path, source: Path | None = None) -> Changes:
    """Add missing files, update unedited ones, and put the newer version beside an edited one."""
    source = source or course_root()
    if destination.resolve() == source.resolve():
        raise ValueError("This folder holds the course's originals: name another, such as my-course.")
    if destination.exists() and not destination.is_dir():
        raise ValueError(f"{destination} is a file: name a folder for your copy of the course.")
    files, sources = _read_manifest(destination / MANIFEST)
    given = json.loads(FIRST_SOURCES.read_bytes()) | sources  # what each file held before the learner had it
    changes = Changes(is_first=not (destination / "notebooks").exists())

    def put(name: str, content: bytes) -> None:
        write_atomically(destination / name, content)  # half a notebook would look like an edit
        files[name], sources[name] = _digest(content), source_digest(content)

    try:
        for original in sorted(path for pattern in PATTERNS for path in source.glob(pattern)):
            name, content = original.relative_to(source).as_posix(), original.read_bytes()
            if not (destination / name).exists():
                (changes.restored if name in files else changes.added).append(name)
                put(name, content)
                continue
            present, newest = (destination / name).read_bytes(), source_digest(content)
            untouched = _digest(present) == files.get(name)
            if present == content or source_digest(present) == newest and not untouched:
                files[name], sources[name] = _digest(content), newest  # any outputs are the learner's own
            elif untouched or source_digest(present) == given.get(name):
                changes.updated.append(name)
                put(name, content)
            elif given.get(name) != newest and (new := _place_beside(destination, name, newest, sources)):
                changes.beside[name] = new
                put(new, content)
    finally:
        manifest = {"format": FORMAT, "files": files, "sources": sources}
        write_atomically(destination / MANIFEST, json.dumps(manifest, indent=1).encode())
    return changes


def source_digest(content: bytes) -> str:
    """Of a notebook's cells as they were typed, so that opening, running and saving it change nothing.

    Empty cells do not count, since Shift+Enter adds one at the end. Any other file counts whole.
    """
    try:
        cells = [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(content)["cells"]]
    except (ValueError, KeyError, TypeError):
        return _digest(content)
    return _digest(json.dumps([cell for cell in cells if cell[1].strip()]).encode())


def _place_beside(destination: Path, name: str, newest: str, sources: dict[str, str]) -> str | None:
    """Where the newer version of an edited file goes, or None if the learner has been given it before."""
    path = Path(name)
    stem = path.with_suffix(".new").as_posix()
    offered = {each: digest for each, digest in sources.items() if each.startswith(stem)}
    if newest in offered.values():
        return None
    for each, digest in offered.items():  # an older offer can be replaced, unless it has been edited too
        if (destination / each).is_file() and source_digest((destination / each).read_bytes()) == digest:
            return each
    return unused(destination, stem, path.suffix).relative_to(destination).as_posix()


def _read_manifest(path: Path) -> tuple[dict[str, str], dict[str, str]]:
    try:
        manifest = json.loads(path.read_bytes())
        newer = manifest["format"] > FORMAT
        files, sources = ({}, {}) if newer else (dict(manifest["files"]), dict(manifest.get("sources", {})))
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}, {}  # a file that is not ours to the letter then counts as edited, so nothing is lost
    if newer:
        raise ValueError(f"{path.parent} was laid out by a newer rlcourse: upgrade rlcourse.")
    return files, sources


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
