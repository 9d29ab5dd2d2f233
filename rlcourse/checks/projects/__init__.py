"""The projects. Each one's module defines `PROJECT`, from its namesake in `rlcourse.minimal`."""

import importlib

from rlcourse.checks.stages import Project

NAMES = ("build_q_learning", "build_dqn", "build_reinforce", "build_ppo", "build_sac")


def project(name: str) -> Project:
    if name not in NAMES:
        raise ValueError(f"There is no project {name!r}: choose from {', '.join(NAMES)}.")
    found: Project = importlib.import_module(f"{__name__}.{name.removeprefix('build_')}").PROJECT
    return found


def all_projects() -> list[Project]:
    return [project(name) for name in NAMES]
