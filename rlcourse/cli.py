"""The `rlcourse` command. Each subcommand imports what it needs when it runs, so that --help is instant."""

import argparse
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rlcourse import working_copy
from rlcourse.catalogue import ALGORITHMS, ROUTES
from rlcourse.classroom.commands import add_commands


def start(arguments: argparse.Namespace) -> int:
    folder = arguments.folder.expanduser()
    print(working_copy.lay_out(folder).report(folder), flush=True)
    if arguments.no_launch:
        return 0
    from jupyterlab.labapp import LabApp

    options = [
        f"--ServerApp.root_dir={folder.resolve()}",
        "--LabApp.default_url=/lab/tree/notebooks/index.ipynb",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.append("--allow-root")
    LabApp.launch_instance([*options, *arguments.jupyter_options])
    return 0


def progress(arguments: argparse.Namespace) -> int:
    from rlcourse.classroom.progress import show_progress

    show_progress(arguments.route, arguments.folder)
    return 0


def agent_command(arguments: argparse.Namespace) -> int:
    from rlcourse import agent_commands

    def show(message: Warning | str, *details: Any) -> None:
        words = str(message).replace("set max_steps", "give --env-arg max_episode_steps=N")
        print(f"rlcourse: {words}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = show  # type: ignore[assignment]
        getattr(agent_commands, arguments.command)(arguments)
    return 0


def add_agent_commands(commands: Any) -> None:
    many = {"nargs": "+", "action": "extend", "default": []}
    env_help = "a Gymnasium id, or MODULE:ID where a module of yours registers it"
    checkpoint_help = "a checkpoint file, or an output folder of train"

    train = commands.add_parser("train", help="train an agent, and write its checkpoint, config and curves")
    train.add_argument("algorithm", choices=[each.name for each in ALGORITHMS if each.steps_env])
    train.add_argument("env", help=env_help)
    train.add_argument("--set", metavar="FIELD=VALUE", help="change the config", **many)
    train.add_argument("--start-from", type=Path, metavar="CHECKPOINT", help=checkpoint_help)
    train.add_argument("--out", type=Path, metavar="FOLDER", help="default: a new folder under runs/")

    evaluate = commands.add_parser("evaluate", help="score a saved agent on new episodes")
    evaluate.add_argument("--episodes", type=int, default=100, metavar="N", help="default: 100")

    replay = commands.add_parser("replay", help="write one episode of a saved agent as a GIF")
    replay.add_argument("--out", type=Path, metavar="FILE", help="default: a new file beside the checkpoint")

    for command in (evaluate, replay):
        command.add_argument("checkpoint", type=Path, help=checkpoint_help)
        command.add_argument("env", nargs="?", help=f"{env_help} (default: that of the output folder)")
        command.add_argument("--explore", action="store_true", help="sample the actions, as in training")
    for command in (train, evaluate, replay):
        command.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
        command.add_argument("--env-arg", metavar="NAME=VALUE", help="arguments for the environment", **many)
        command.set_defaults(run=agent_command)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rlcourse", description="A course in deep reinforcement learning.")
    parser.add_argument("--version", action="version", version=f"rlcourse {version('rlcourse')}")
    commands = parser.add_subparsers(dest="command", required=True)

    command = commands.add_parser(
        "start",
        help="make or update your own copy of the course, and open it",
        epilog="Other options go to JupyterLab. Put them after the folder.",
        allow_abbrev=False,
    )
    command.add_argument("folder", nargs="?", type=Path, default=Path("my-course"), help="default: my-course")
    command.add_argument("--no-launch", action="store_true", help="lay out the notebooks, and stop there")
    command.set_defaults(run=start)

    command = commands.add_parser("progress", help="show which exercises pass in your copy, and what is next")
    command.add_argument(
        "folder", nargs="?", type=Path, help="default: my-course, or the copy that you are in"
    )
    command.add_argument("--route", choices=ROUTES, help="only the lessons of this route")
    command.set_defaults(run=progress)

    add_agent_commands(commands)
    add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot show is no reason to fail
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = make_parser()
    arguments, others = parser.parse_known_args(argv)
    if others and (arguments.command != "start" or arguments.no_launch):
        parser.error(f"unrecognised arguments: {' '.join(others)}")
    arguments.jupyter_options = others
    try:
        return int(arguments.run(arguments))
    except (ValueError, OSError, ImportError, MemoryError, FloatingPointError) as error:
        print("rlcourse:", re.sub(r"\n\s*", " ", str(error)), file=sys.stderr)  # NumPy wraps long arrays
        return 1
    except KeyboardInterrupt:
        print("rlcourse: interrupted.", file=sys.stderr)
        return 130
