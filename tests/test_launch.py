"""launch.py never leaves a learner without an environment. Its installers are stood in for by a model."""

import json
import os
import subprocess
import sys

import pytest

import launch


class Machine:
    """An environment is a folder with a `python` and the records that pip leaves of each package."""

    def __init__(self, root):
        self.root, self.environment = root, root / ".environment"
        self.commands, self.fault, self.moved = [], None, False

    def add(self, name, installer="pip", asked_for=True, origin=None):
        record = self.environment / "lib" / "python3.12" / "site-packages" / f"{name}-1.0.dist-info"
        record.mkdir(parents=True, exist_ok=True)
        files = {"METADATA": f"Name: {name}\nVersion: 1.0\n", "INSTALLER": installer}
        files |= {"REQUESTED": ""} if asked_for else {}
        for file, text in (files | ({"direct_url.json": json.dumps(origin)} if origin else {})).items():
            (record / file).write_text(text)

    def packages(self):
        return {path.name.partition("-")[0] for path in self.environment.glob("lib/*/*/*.dist-info")}

    def call(self, command, **options):
        self.commands.append(command)
        self.environment.mkdir(exist_ok=True)
        (self.environment / "python").touch()
        if self.fault == "interrupt":
            raise KeyboardInterrupt
        if self.fault == "offline" or command[-1] == "withdrawn==1.0":
            return 1
        self.add(command[-1].removesuffix("==1.0") if "==" in command[-1] else "torch")
        return 0

    def run(self, command, **options):
        fails = self.moved if "samefile" in command[-2] else "torch" not in self.packages()
        return subprocess.CompletedProcess(command, int(fails))

    def change_the_dependencies(self):
        (self.root / "pyproject.toml").write_text("changed")


@pytest.fixture(params=["conda", None])
def machine(request, tmp_path, monkeypatch):
    machine = Machine(tmp_path)
    for name in ("pyproject.toml", "environment.yml", "constraints.txt"):
        (tmp_path / name).write_text("")
    places = {
        "ROOT": tmp_path,
        "ENVIRONMENT": machine.environment,
        "STAMP": machine.environment / "installed",
    }
    for name, value in (places | {"PROGRAM_FOLDERS": [machine.environment]}).items():
        monkeypatch.setattr(launch, name, value)
    monkeypatch.setattr("subprocess.call", machine.call)
    monkeypatch.setattr("subprocess.run", machine.run)
    monkeypatch.setattr("shutil.which", lambda name: request.param)
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    monkeypatch.setenv("PYTHONPATH", "")
    return machine


@pytest.mark.parametrize(("fault", "error"), [("interrupt", KeyboardInterrupt), ("offline", SystemExit)])
def test_a_first_install_is_tried_until_it_works_and_then_not_again(machine, fault, error):
    machine.fault = fault
    with pytest.raises(error):
        launch.set_up()
    machine.fault = None
    launch.set_up()
    machine.commands.clear()
    launch.set_up()
    assert machine.packages() == {"torch"} and not machine.commands
    assert [path.name for path in machine.root.glob(".environment*")] == [".environment"]


@pytest.mark.parametrize("moved", [False, True])
def test_added_packages_outlast_an_update_that_fails_is_interrupted_and_then_works(machine, moved, capsys):
    launch.set_up()
    machine.add("pandas"), machine.change_the_dependencies()
    machine.fault, machine.moved = "offline", moved
    launch.set_up()
    assert machine.packages() == {"torch", "pandas"} and "goes on with" in capsys.readouterr().out
    assert os.environ["PYTHONPATH"] == str(machine.root)  # or a moved environment would not find rlcourse
    machine.fault = "interrupt"
    with pytest.raises(KeyboardInterrupt):
        launch.set_up()
    assert machine.packages() == {"torch", "pandas"}
    machine.fault = None
    launch.set_up()
    assert machine.packages() == {"torch", "pandas"} and launch.is_current()
    assert [path.name for path in machine.root.glob(".environment*")] == [".environment"]


def test_a_rebuild_that_was_killed_is_undone(machine):
    launch.set_up()
    machine.add("pandas")
    machine.environment.rename(machine.root / ".environment.previous")
    (machine.environment / "half").mkdir(parents=True)
    machine.fault = "offline"
    launch.set_up()
    assert machine.packages() == {"torch", "pandas"}


def test_a_rebuild_fetches_each_package_from_its_own_source_and_keeps_those_that_it_cannot(machine, capsys):
    launch.set_up()
    machine.add("withdrawn"), machine.add("boxes", "conda"), machine.add("dependency", asked_for=False)
    machine.add("mine", origin={"url": "file:///mine", "dir_info": {"editable": True}})
    machine.add("fork", origin={"url": "file:///fork", "vcs_info": {"vcs": "git", "commit_id": "abc"}})
    machine.change_the_dependencies()
    machine.moved = True
    launch.set_up()
    said = [" ".join(command[5:]) for command in machine.commands[-3:]]
    assert sorted(said) == ["--editable file:///mine", "git+file:///fork@abc", "withdrawn==1.0"]
    assert "boxes, withdrawn" in capsys.readouterr().out
    assert list(machine.root.glob(".environment.*/lib/*/*/boxes-*"))


@pytest.mark.parametrize("extra", ["test", "site"])
def test_a_learner_gets_no_extra_and_a_command_that_needs_one_adds_it_once(machine, extra, monkeypatch):
    def extras(*arguments):
        machine.commands.clear()
        launch.main([*arguments])
        return [word for command in machine.commands for word in command if word.startswith(".[")]

    monkeypatch.setattr(os, "execv", lambda *command: None)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.chdir(machine.root)
    hidden = machine.environment / "etc" / "jupyter" / "labconfig" / "page_config.json"
    assert extras() == [] and not hidden.exists()
    machine.fault = "offline"
    with pytest.raises(SystemExit, match="Set-up failed"):
        extras(extra)
    machine.fault = None
    assert extras(extra) == [f".[{extra}]"] and hidden.exists() == (extra == "test")
    assert extras(extra) == []
    machine.change_the_dependencies()
    assert extras() == [] and extras(extra) == [f".[{extra}]"]


def test_conda_is_asked_for_no_extra():
    assert (launch.ROOT / "environment.yml").read_text("utf-8").endswith("- -e .\n")


def test_an_intel_mac_is_sent_to_conda_before_anything_is_installed(machine, monkeypatch, capsys):
    monkeypatch.setattr("shutil.which", lambda name: None)
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    with monkeypatch.context() as mac, pytest.raises(SystemExit):
        mac.setattr(sys, "platform", "darwin")
        launch.set_up()
    assert "Intel Mac" in capsys.readouterr().err and not machine.commands


def test_a_page_that_names_the_posix_folder_names_the_windows_one():
    for page in [launch.ROOT / "README.md", *launch.ROOT.glob("docs/*.md")]:
        text = page.read_text("utf-8")
        assert ".environment/bin" not in text or ".environment\\Scripts" in text, page.name
