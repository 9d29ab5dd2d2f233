"""The warm parent. It imports torch once, and then forks a child to run each answer.

It reads pickled `Job`s from the grader, and answers each with a line of JSON. It is a new interpreter, so it
has never held the private seed, a private reference or an expected value.
"""

import __future__

import contextlib
import ctypes
import importlib
import inspect
import json
import linecache
import multiprocessing
import os
import pickle
import pkgutil
import signal
import sys
import tempfile
import textwrap
import time
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import torch

from rlcourse.checks import bank
from rlcourse.checks.trials import Printed, explain, observe
from rlcourse.classroom import wire

FILENAME = "<your code>"
LARGEST_REPLY = 20_000_000  # bytes
LINUX = sys.platform == "linux"
SET_DEATH_SIGNAL, SET_SUBREAPER = 1, 36  # options of Linux's prctl


class Job(NamedTuple):
    name: str
    references: list[str]  # the library's own answers, as "module:name"
    setup: str
    statements: list[str]
    trials: bytes  # pickled
    seconds: float
    memory_mb: float


def _refuse(*arguments: Any, **options: Any) -> None:
    raise PermissionError("this is the library's own answer. Write yours without calling it")


def _define(job: Job) -> Any:
    """Run the statements -> the answer. One that lacks a name is tried again after the others."""
    namespace: dict[str, Any] = {"__name__": "__main__"}
    exec(textwrap.dedent(job.setup), namespace)
    linecache.cache[FILENAME] = 0, None, "\n".join([*job.statements, ""]).splitlines(True), FILENAME
    todo, line = [], 0
    for source in job.statements:
        todo.append("\n" * line + source)
        line += source.count("\n") + 1
    while todo:
        waiting, problem = [], None
        for source in todo:
            try:
                exec(compile(source, FILENAME, "exec", __future__.annotations.compiler_flag), namespace)
            except NameError as error:
                waiting.append(source)
                problem = problem or error
            except ImportError:
                if not source.endswith("import *"):  # which runs whether or not the answer needs it
                    raise
        if problem and len(waiting) == len(todo):
            raise problem
        todo = waiting
    return namespace[job.name]


def _confine(job: Job, folder: str) -> None:
    os.chdir(folder)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    if sys.platform != "win32":
        import resource

        os.setsid()
        limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: LARGEST_REPLY}
        if LINUX:
            ctypes.CDLL(None).prctl(SET_DEATH_SIGNAL, signal.SIGKILL)
            limits[resource.RLIMIT_AS] = psutil.Process().memory_info().vms + int(job.memory_mb * 2**20)
        for kind, limit in limits.items():
            with contextlib.suppress(ValueError):  # a lower limit is in force already
                resource.setrlimit(kind, (limit, limit))


def answer(job: Job, folder: str) -> None:
    """The child's whole life."""
    torch.set_num_threads(1)
    trials, reply = pickle.loads(job.trials), Path(folder, "reply")
    for reference in map(pkgutil.resolve_name, job.references):
        if isinstance(reference, type):
            reference.__init__ = _refuse  # type: ignore[misc]
        else:
            inspect.unwrap(reference).__code__ = _refuse.__code__
    bank.__path__.clear()  # it holds other right answers
    _confine(job, folder)
    reply.touch()  # starts the clock
    try:
        with contextlib.redirect_stdout(Printed()):
            function = _define(job)
        outcomes = observe(function, trials, FILENAME)
        data = {"outcomes": [wire.encode_outcome(outcome) for outcome in outcomes]}
    except BaseException as error:
        data = {"raised": [type(error).__name__, explain(error, filename=FILENAME)]}
    reply.write_text(json.dumps(data), "ascii")
    os._exit(0)  # without waiting for threads that the answer started


def supervise(job: Job, method: str) -> dict[str, str]:
    """Run one answer within its limits -> {"reply": its JSON}, or {"timeout" or "crashed": what happened}."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        reply = Path(folder, "reply")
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
    deadline, allowed = time.monotonic() + 120 + job.seconds, None
    while child.join(0.05) or child.is_alive():
        with contextlib.suppress(psutil.Error):
            memory = psutil.Process(child.pid).memory_info().rss
            if allowed is None and reply.exists():
                deadline, allowed = time.monotonic() + job.seconds, memory + job.memory_mb * 2**20
            if allowed and memory > allowed:
                return {"crashed": f"This answer used more than {job.memory_mb:g} MB of memory."}
        if time.monotonic() > deadline:
            return {"timeout": f"This answer ran for more than {job.seconds:g} s: look for an endless loop."}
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
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            job = pickle.load(sys.stdin.buffer)
            for reference in job.references:
                pkgutil.resolve_name(reference)
            print(json.dumps(supervise(job, method)), flush=True)
