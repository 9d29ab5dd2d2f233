"""The warm parent. It imports torch once, and then forks a child to run each answer.

It reads pickled `Job`s from the grader, and answers each with a line of JSON. It is a new interpreter, so it
has never held the private seed, a private reference or an expected value.
"""

import contextlib
import ctypes
import gc
import importlib
import json
import multiprocessing
import os
import pickle
import pkgutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

import psutil
import torch

from rlcourse.classroom.running import LARGEST_REPLY, LINUX, REPLY, Job, answer

SET_SUBREAPER = 36  # an option of Linux's prctl
POLL = 0.05  # seconds
SPARE_SECONDS = 30  # of computing, for imports and the statements before the answer


def supervise(job: Job, method: str) -> dict[str, str]:
    """Run one answer within its limits -> {"reply": its JSON}, or {"crashed": what happened}."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        reply = Path(folder, REPLY)
        child = multiprocessing.get_context(method).Process(target=answer, args=(job, folder))  # type: ignore[attr-defined]
        child.start()
        try:
            problem = _watch(child, job, reply)
        finally:
            _end(child)
        if problem:
            return problem
        if child.exitcode or not reply.is_file() or not 0 < reply.stat().st_size <= LARGEST_REPLY:
            return {"crashed": f"Python stopped while running this answer (exit code {child.exitcode})."}
        return {"reply": reply.read_text("ascii", "replace")}


def _watch(child: Any, job: Job, reply: Path) -> dict[str, str] | None:
    """The child times itself. This catches one that waits, or that no longer lets its clock run.

    A child that is ready to compute and has to queue for a core is not asleep, so load changes nothing.
    """
    allowed, asleep, polls = None, 0.0, 0
    while child.join(POLL) or child.is_alive():
        with contextlib.suppress(psutil.Error):
            process, polls = psutil.Process(child.pid), polls + 1
            memory = process.memory_info().rss
            if allowed is None and reply.exists():
                allowed = memory + job.memory_mb * 2**20
            if allowed and memory > allowed:
                return {"crashed": f"This answer used more than {job.memory_mb:g} MB of memory."}
            asleep += POLL * bool(allowed and process.status() == psutil.STATUS_SLEEPING)
            most = SPARE_SECONDS + 2 * job.seconds
            # Only Linux says reliably who is asleep.
            waited = asleep > 3 + 2 * job.seconds if LINUX else polls * POLL > 10 * most
            if waited or sum(process.cpu_times()[:2]) > most:
                return {"reply": json.dumps({"timeout": True})}
    return None


def _end(child: Any) -> None:
    """Kill the child and whatever it started. On Linux, its orphans have become this process's children."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    child.kill()
    child.join()
    for _ in range(100):
        if LINUX:
            try:
                os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
        strays = []
        for stray in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if "resource_tracker" not in " ".join(stray.cmdline()):  # multiprocessing's own helper
                    stray.kill()
                    strays.append(stray)
        if not strays:
            return
        psutil.wait_procs(strays, timeout=0.1)


def main(method: str) -> None:
    if LINUX:
        ctypes.CDLL(None).prctl(SET_SUBREAPER, 1)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that `supervise` ends its child
    torch.set_num_threads(1)
    # Import now what these would import in every child.
    importlib.import_module("torch.fx.experimental.symbolic_shapes")
    torch.optim.SGD([torch.zeros(1)]).zero_grad()
    gc.freeze()  # or a child's collector would touch, and so copy, all that they share
    gc.enable()
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            job = pickle.load(sys.stdin.buffer)
            for reference in job.references:
                pkgutil.resolve_name(reference)
            print(json.dumps(supervise(job, method)), flush=True)
