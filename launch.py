"""Set up the course inside this folder, then open it or test it.

python launch.py [JUPYTER OPTIONS]     open your own copy, my-course/, in JupyterLab
python launch.py test [PYTEST OPTIONS] run the linters, the tests, and every lesson and solution
python launch.py site [SITE OPTIONS]   build the website into site/
"""

import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
import time
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".environment"
STAMP = ENVIRONMENT / "installed"  # written last, so an interrupted install has none
PROGRAM_FOLDERS = [ENVIRONMENT / name for name in ("bin", "Scripts", ".", "Library/bin")]
PYTEST = ["--nbval-lax", "--nbval-current-env", "--nbval-cell-timeout=900"]
PIP = ["-m", "pip", "install", "--disable-pip-version-check"]
FAILED = "Set-up failed, as shown above. Mend that and run this again, or see docs/troubleshooting.md."


def fingerprint() -> str:
    """Changes with the dependencies, and when the folder moves: an environment holds absolute paths."""
    lists = [(ROOT / name).read_bytes() for name in ("pyproject.toml", "environment.yml", "constraints.txt")]
    return hashlib.sha256(b"\0".join([os.fsencode(ROOT), *lists])).hexdigest()


def python() -> str:
    """The environment's interpreter, or "" if it has none."""
    paths = [folder / ("python.exe" if os.name == "nt" else "python") for folder in PROGRAM_FOLDERS]
    return next((str(path) for path in paths if path.is_file()), "")


def is_current() -> bool:
    return bool(python()) and STAMP.is_file() and STAMP.read_text("ascii") == fingerprint()


def install(*command: str) -> bool:
    """-> whether it succeeded."""
    variables = dict(os.environ, CONDA_ALWAYS_YES="true", MAMBA_ALWAYS_YES="true", PYTHONNOUSERSITE="1")
    return subprocess.call(command, cwd=ROOT, env=variables) == 0


def runs(program: str) -> bool:
    """Whether the environment's Python, with nothing but its own packages, gets through this program."""
    try:
        return subprocess.run([python(), "-I", "-c", program, str(ROOT)], capture_output=True).returncode == 0
    except OSError:
        return False


def works() -> bool:
    return runs("import torch, gymnasium, jupyterlab")


def was_made_here() -> bool:
    """Whether the environment's rlcourse is this folder's. After a move or a copy, it is not."""
    return runs(
        "import importlib.util as u, os, sys; "
        "assert os.path.samefile(u.find_spec('rlcourse').origin, sys.argv[1] + '/rlcourse/__init__.py')"
    )


def set_up() -> None:
    """Install or update the environment. One that works is never given up until its successor does."""
    restore_previous()
    if is_current():
        return
    if was_made_here() and works():
        print(f"Updating {ENVIRONMENT.name}/. The packages that you added stay.", flush=True)
        if install(python(), *PIP, "--retries=1", "--editable", "."):
            finish()
        elif not works():
            rebuild()
    else:
        rebuild()
    if is_current():
        return
    if not works():
        sys.exit(FAILED)
    print(
        "The update failed, as shown above, so the course goes on with the packages that you had. "
        "The newest lessons may need more. It will try again next time.",
        flush=True,
    )
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))


def rebuild() -> None:
    """Make a new environment. It has to be made at its final path, so the old one waits beside it."""
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if obstacle := obstacle_to_building(conda):
        print(obstacle, file=sys.stderr)
        return
    print(f"Installing into {ENVIRONMENT.name}/. This takes a few minutes, once.", flush=True)
    if ENVIRONMENT.exists():
        ENVIRONMENT.rename(previous())
    try:
        if conda:
            built = install(conda, "env", "create", "--prefix", str(ENVIRONMENT), "--file", "environment.yml")
        else:
            built = install(sys.executable, "-m", "venv", str(ENVIRONMENT)) and install(
                python(), *PIP, "--constraint", "constraints.txt", "--editable", "."
            )
        if built:
            left = bring_back_added_packages()
            finish()
            retire_previous(left)
    finally:
        restore_previous()


def obstacle_to_building(conda: "str | None") -> str:
    if Path(sys.prefix).resolve() == ENVIRONMENT:
        return "The environment needs rebuilding: deactivate it, then run this again."
    if not conda and sys.version_info[:2] < (3, 11):
        return "The course needs Python 3.11 or later, or else micromamba, mamba or conda on your PATH."
    if not conda and sys.platform == "darwin" and platform.machine() == "x86_64":
        return (
            "pip has no recent PyTorch for an Intel Mac: put micromamba, mamba or conda on your PATH. "
            "On Apple silicon, use a Python that is built for it."
        )
    return ""


def previous() -> Path:
    return ENVIRONMENT.with_name(f"{ENVIRONMENT.name}.previous")


def restore_previous() -> None:
    """Put the old environment back if its successor was never finished, even after a power cut."""
    if previous().exists() and STAMP.is_file():
        retire_previous(["whatever you had added"])
    elif previous().exists():
        if ENVIRONMENT.exists():
            shutil.rmtree(ENVIRONMENT)
        previous().rename(ENVIRONMENT)


def retire_previous(left: "list[str]") -> None:
    """Delete the old environment, unless it holds packages that the new one lacks."""
    if left:
        kept = previous().rename(
            ENVIRONMENT.with_name(f"{ENVIRONMENT.name}.{time.strftime('%Y%m%d-%H%M%S')}")
        )
        print(
            f"Install these again yourself: {', '.join(left)}. The old environment is kept in {kept.name}/."
        )
    elif previous().exists():
        shutil.rmtree(previous())


def packages(environment: Path) -> "dict[str, metadata.Distribution]":
    """Read from its files, since its Python may no longer run."""
    folders = [*environment.glob("lib/python*/site-packages"), environment / "Lib" / "site-packages"]
    found = metadata.distributions(path=list(map(str, folders)))
    return {str(each.metadata["Name"]).lower().replace("_", "-"): each for each in found}


def bring_back_added_packages() -> "list[str]":
    """Install what the learner had added to the old environment -> what could not be."""
    now, left = packages(ENVIRONMENT), []
    for name, package in sorted(packages(previous()).items()):
        # pip marks the packages that were asked for by name.
        if name not in now and package.read_text("REQUESTED") is not None:
            by_pip = (package.read_text("INSTALLER") or "").strip() != "conda"
            if not (by_pip and install(python(), *PIP, *source_of(name, package))):
                left.append(name)
    return left


def source_of(name: str, package: metadata.Distribution) -> "list[str]":
    """pip's arguments for the same package. One from a folder or a URL must not be looked up by its name."""
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        return [f"{origin['vcs_info']['vcs']}+{origin['url']}@{origin['vcs_info']['commit_id']}"]
    if origin:
        return ["--editable"] * origin.get("dir_info", {}).get("editable", False) + [origin["url"]]
    return [f"{name}=={package.version}"]


def finish() -> None:
    STAMP.write_text(fingerprint(), "ascii")


def add_extra(name: str) -> None:
    """Add one of pyproject.toml's extras, which a learner does not need."""
    stamp = STAMP.with_name(f"{STAMP.name}-{name}")
    if stamp.is_file() and stamp.read_text("ascii") == fingerprint():
        return
    print(f"Adding the {name} tools to {ENVIRONMENT.name}/.", flush=True)
    if install(python(), *PIP, "--retries=1", "--editable", f".[{name}]"):
        stamp.write_text(fingerprint(), "ascii")
    elif stamp.is_file():
        print("That failed, as shown above, so this goes on with the tools that you had.", flush=True)
    else:
        sys.exit(FAILED)


def hide_nbgrader() -> None:
    """The tests install it as a peer, and its Validate button would mislead in a workbook."""
    settings = ENVIRONMENT / "etc" / "jupyter" / "labconfig" / "page_config.json"
    if not settings.exists():
        settings.parent.mkdir(parents=True, exist_ok=True)
        settings.write_text('{"disabledExtensions": {"@jupyter/nbgrader": true}}', "ascii")


def main(arguments: "list[str]") -> int:
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__)
        return 0
    set_up()
    os.chdir(ROOT)
    os.environ["PATH"] = os.pathsep.join([*map(str, PROGRAM_FOLDERS), os.environ.get("PATH", "")])
    os.environ["PYTHONNOUSERSITE"] = "1"
    if arguments[:1] == ["site"]:
        add_extra("site")
        return subprocess.call([python(), "-m", "tools.website", *arguments[1:]])
    if arguments[:1] == ["test"]:
        hide_nbgrader()
        add_extra("test")
        steps = [
            ["ruff", "check"],
            ["ruff", "format", "--check"],
            ["mypy"],
            ["pytest", *PYTEST, *arguments[1:]],
        ]
        failed = [step[0] for step in steps if subprocess.call([python(), "-m", *step])]
        print("Failed: " + ", ".join(failed) if failed else "All passed.")
        return 1 if failed else 0
    command = [python(), "-m", "rlcourse", "start", "my-course", *arguments]
    if os.name == "posix":
        os.execv(command[0], command)  # hand over, so that Ctrl-C reaches JupyterLab alone
    return subprocess.call(command)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run the same command to start again.")
