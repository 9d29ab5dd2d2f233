"""Train each preset on seeds that were not used in tuning, and score it on fresh episodes.

python benchmarks/pass_marks.py [NAME...]    measure these marks, or all of them
python benchmarks/pass_marks.py --table      print the stored results
"""

import argparse
import importlib
import json
import pkgutil
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import torch

import rlcourse
from benchmarks import marks
from benchmarks.common import RESULTS, save


def all_marks() -> dict[str, marks.Mark]:
    families = [module.name for module in pkgutil.iter_modules(marks.__path__)]
    modules = [importlib.import_module(f"benchmarks.marks.{family}") for family in families]
    return {mark.name: mark for module in modules for mark in module.MARKS}


def measure(mark: marks.Mark) -> bool:
    runs = []
    for seed in range(mark.first_seed, mark.first_seed + mark.seeds):
        start = time.process_time()
        run = mark.train(mark.env, seed=seed, watch=[])
        seconds = time.process_time() - start
        if mark.score:
            score = mark.score(run.agent, seed)
        else:
            score = float(
                rlcourse.evaluate(run.agent, mark.env, mark.episodes, seed + 10**6, mark.explore).mean()
            )
        runs.append({"seed": seed, "score": score, "steps": run.steps, "cpu_seconds": round(seconds, 2)})
        print(
            f"{mark.name} seed {seed}: {score:.2f} after {run.steps:,} steps, {seconds:.1f} CPU s", flush=True
        )
    passed = sum(run["score"] >= mark.target for run in runs)
    summary = {"env": mark.env, "target": mark.target, "passed": passed, "needed": mark.needed}
    save(f"marks/{mark.name}", {**summary, "runs": runs})
    return passed >= mark.needed


def table() -> str:
    heading = "| Mark | Score to pass | Seeds passing | Median score | Lowest | Median CPU s |"
    lines = [heading, "|---" * 6 + "|"]
    for path in sorted((RESULTS / "marks").glob("*.json")):
        result = json.loads(path.read_text("utf-8"))
        scores = [run["score"] for run in result["runs"]]
        seconds = statistics.median(run["cpu_seconds"] for run in result["runs"])
        lines.append(
            f"| `{path.stem}` | {result['target']:g} | {result['passed']} of {len(scores)} "
            f"| {statistics.median(scores):.4g} | {min(scores):.4g} | {seconds:.1f} |"
        )
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--table", action="store_true")
    arguments = parser.parse_args()
    met = []
    if not arguments.table:
        known = all_marks()
        if unknown := set(arguments.names) - set(known):
            parser.error(f"there is no mark {min(unknown)!r}: choose from {', '.join(known)}")
        torch.set_num_threads(1)  # as the library does for itself
        torch.optim.Adam([torch.zeros(1)])  # the first optimiser imports a second's worth of torch
        met = [measure(known[name]) for name in arguments.names or known]
    print(table())
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
