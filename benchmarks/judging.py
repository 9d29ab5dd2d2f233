"""How well the whole-agent checks tell right agents from wrong ones.

python benchmarks/judging.py [AGENT...] [--seeds N]    such as dqn; by default all five, on three seeds
python benchmarks/judging.py --table                   print the stored results
"""

import argparse
import contextlib
import importlib
import io
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import rlcourse
from benchmarks.common import RESULTS, save

agents = importlib.import_module("tests.checks.agents")
FIRST_SEED = 1000


def judge(name: str, label: str, train: Callable[..., Any], seed: int) -> dict[str, Any]:
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        result = rlcourse.check(f"build.train_{name}", train, seed=seed)
    seconds = round(time.process_time() - start, 1)
    print(f"{name}, {label}, seed {seed}, {seconds} CPU s: {result.status}. {result.hint}", flush=True)
    return {
        "agent": label,
        "seed": seed,
        "passed": result.passed,
        "hint": result.hint,
        "cpu_seconds": seconds,
    }


def measure(name: str, seeds: int) -> None:
    right, bugs = [], []
    for label, train in agents.RIGHT[name].items():
        right += [judge(name, label, train, FIRST_SEED + i) for i in range(seeds)]
    for label in agents.BUGS[name]:
        train, words = agents.planted(name, label)
        run = judge(name, label, train, FIRST_SEED)
        bugs.append(run | {"named": words in run["hint"]})
    save(f"judging/{name}", {"right": right, "bugs": bugs})


def table() -> str:
    lines = [
        "| Check | Right agents | Their runs passed | Median CPU s | Bugs caught | And named |",
        "|---" * 6 + "|",
    ]
    for path in sorted((RESULTS / "judging").glob("*.json")):
        result = json.loads(path.read_text("utf-8"))
        right, bugs = result["right"], result["bugs"]
        lines.append(
            f"| `build.train_{path.stem}` | {len({run['agent'] for run in right})} "
            f"| {sum(run['passed'] for run in right)} of {len(right)} "
            f"| {statistics.median(run['cpu_seconds'] for run in right):.0f} "
            f"| {sum(not run['passed'] for run in bugs)} of {len(bugs)} "
            f"| {sum(run['named'] for run in bugs)} |"
        )
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--table", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(agents.RIGHT):
        parser.error(f"there is no check for {min(unknown)!r}: choose from {', '.join(agents.RIGHT)}")
    for name in [] if arguments.table else arguments.names or agents.RIGHT:
        measure(name, arguments.seeds)
    print(table())


if __name__ == "__main__":
    main()
