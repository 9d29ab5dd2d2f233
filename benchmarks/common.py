"""What every benchmark shares: its command line, where results go, and the machine that gave them."""

import argparse
import json
import os
import platform
import re
import statistics
from collections.abc import Callable
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import torch

RESULTS = Path(__file__).parent / "results"


def machine() -> dict[str, Any]:
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu_info.read_text("utf-8")) if cpu_info.exists() else None
    return {
        "cpu": model[1] if model else platform.processor(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        **{package: version(package) for package in ("torch", "gymnasium", "numpy")},
    }


def peak_megabytes() -> float:
    """The most memory that this process has held, on Linux. `getrusage` would count its parent's too."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text("utf-8"))[0]) / 1024


def save(name: str, result: dict[str, Any]) -> None:
    """Write benchmarks/results/NAME.json."""
    path = RESULTS / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({**result, "machine": machine()}, indent=1) + "\n", "utf-8")


def compare(name: str, rounds: list[dict[str, float]]) -> dict[str, Any]:
    """Each round's figures by library, with ours first -> their medians, and ours over each other's."""
    ours, *others = rounds[0]
    medians = {library: statistics.median(each[library] for each in rounds) for library in rounds[0]}
    ratios = {library: sorted(each[ours] / each[library] for each in rounds) for library in others}
    for library, each in ratios.items():
        print(
            f"{name}: {medians[ours]:,.2f} against {library}'s {medians[library]:,.2f}, "
            f"{statistics.median(each):.2f} times ({each[0]:.2f} to {each[-1]:.2f})",
            flush=True,
        )
    return {"medians": medians, "ratios": ratios, "versions": {each: _version(each) for each in others}}


def _version(library: str) -> str:
    return version(packages_distributions()[library][0])


def run_parts(folder: str, usage: str | None, *functions: Callable[[], dict[str, Any]]) -> None:
    """Run those that the command line names, or all of them, and save each result in results/FOLDER."""
    parts = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=usage, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - parts.keys():
        parser.error(f"there is no part {min(unknown)!r}: choose from {', '.join(parts)}")
    torch.optim.Adam([torch.zeros(1)])  # the first optimiser imports a second's worth of torch
    for name in chosen:
        result = parts[name]()
        save(f"{folder}/{name}", result)
        print(name, *(f"  {key}: {value}" for key, value in result.items()), sep="\n", flush=True)
