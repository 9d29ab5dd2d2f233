"""A digest of the code and data that a trial names, so that a sweep does not reuse a run of other work.

A pickle will not do: it names an imported function without its code, and holds addresses that change with
every kernel. So we walk the objects. The user's own code counts by its bytecode and the globals that it
reads, rlcourse by its source, and other packages by their version. docs/sweeps.md lists what this misses.
"""

import contextlib
import copyreg
import dis
import functools
import hashlib
import importlib
import importlib.metadata
import re
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from rlcourse.experiments.own_modules import is_installed
from rlcourse.training.checkpoints import bytes_of

LIBRARY = Path(__file__).parents[1]
# The packages whose source can change a run. A new one that trains or plays belongs here.
COMPUTING = (
    "algorithms",
    "envs",
    "experiments",
    "games",
    "language",
    "minimal",
    "parts",
    "stepping",
    "training",
)
# What Python or a decorator writes into a class or a module, and what cannot change a result.
BOOKKEEPING = {
    *("__annotations__", "__annotate__", "__annotate_func__", "__annotations_cache__", "__builtins__"),
    *("__cached__", "__dataclass_fields__", "__dataclass_params__", "__dict__", "__doc__", "__file__"),
    *("__firstlineno__", "__loader__", "__orig_bases__", "__parameters__", "__path__", "__slotnames__"),
    *("__spec__", "__warningregistry__", "__weakref__", "_abc_impl"),
}


def _library_digest() -> str:
    digest = hashlib.sha256(sys.version.split()[0].encode())
    for path in sorted(path for package in COMPUTING for path in (LIBRARY / package).rglob("*.py")):
        digest.update(path.read_bytes())
    for package in ("gymnasium", "numpy", "torch"):
        digest.update(importlib.metadata.version(package).encode())
    return digest.hexdigest()


LIBRARY_DIGEST = _library_digest()  # taken on import: a later edit on disk is not the code that runs


class Fingerprint:
    """`digest` identifies `value`; `modules` are the user's own imported modules that it reaches.

    `opaque` names the types inside it that could not be read. With any of those, the digest is incomplete.
    """

    def __init__(self, value: Any) -> None:
        self.modules: dict[str, types.ModuleType] = {}
        self.opaque: list[str] = []
        self._code: dict[int, tuple[int, Any]] = {}  # holds each object, so that its id is not reused
        self._inside: list[int] = []
        self._envs: set[str] = set()
        self.digest = _hash(LIBRARY_DIGEST, self._walk(value))[:32]

    def _walk(self, value: Any) -> str:
        if type(value) is str and (named := re.fullmatch(r"([\w.]+):(\S+-v\d+)", value)):  # "mine:Task-v0"
            return _hash(value, self._walk(_imported(named[1], None)), self._walk(named[2]))
        if type(value) is str and value in gym.registry and value not in self._envs:
            self._envs.add(value)  # an env id stands for whatever is registered under it
            return _hash(value, self._walk(_registered(value)))
        if value is None or value is ... or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if isinstance(value, types.FunctionType | type | types.ModuleType):
            if id(value) in self._code:
                return f"seen {self._code[id(value)][0]}"
            self._code[id(value)] = len(self._code), value
        elif id(value) in self._inside:  # data that holds itself
            return f"up {self._inside[::-1].index(id(value))}"
        self._inside.append(id(value))
        digest = _hash(type(value).__name__, *map(self._walk, self._parts(value)))
        self._inside.pop()
        return digest

    def _parts(self, value: Any) -> Any:
        """The simpler things that `value` is made of."""
        if type(value) in (list, tuple):
            return value
        if type(value) in (dict, types.MappingProxyType):
            return list(value.items())
        if isinstance(value, set | frozenset):  # whose order changes from one process to the next
            return sorted(value, key=lambda item: Fingerprint(item).digest)
        if isinstance(value, torch.Tensor):
            return str(value.dtype), tuple(value.shape), value.requires_grad, bytes_of(value)
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, types.CodeType):
            names = value.co_names, value.co_varnames, value.co_freevars, value.co_exceptiontable
            return value.co_code, value.co_consts, value.co_argcount, value.co_kwonlyargcount, names
        if isinstance(value, types.ModuleType):
            name = value.__name__
            return name, _members(value) if self._is_own(name) else _version(name)
        if isinstance(value, type):
            if self._is_own(value.__module__) or _from_factory(value):
                return value.__qualname__, value.__bases__, _members(value)
            return value.__module__, value.__qualname__, _version(value.__module__)
        if isinstance(value, types.FunctionType):
            return self._function_parts(value)
        if isinstance(value, types.MethodType):
            return value.__func__, value.__self__
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, functools.cached_property):
            return (value.func,)
        if hasattr(type(value), "cache_info") or isinstance(value, staticmethod | classmethod):
            return (value.__wrapped__,)
        if isinstance(value, gym.Wrapper):
            _ = value.spec  # which it caches when first asked, and that is no change
        return self._reduced(value)

    def _function_parts(self, function: types.FunctionType) -> Any:
        enclosed = []
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # a variable that has no value yet
                enclosed.append(cell.cell_contents)
        given = function.__code__, function.__defaults__, function.__kwdefaults__, enclosed
        home = function.__globals__.get("__name__")
        if not self._is_own(home):
            made_by_a_call = "<locals>" in function.__code__.co_qualname
            return home, function.__code__.co_qualname, _version(home), given if made_by_a_call else None
        used: dict[str, Any] = {}
        for operation, name in _names(function.__code__):
            if operation == "IMPORT_NAME":
                used[f"import {name}"] = _imported(name, function.__globals__.get("__package__"))
            elif name in function.__globals__:
                used[name] = function.__globals__[name]
        return given, used, vars(function)

    def _reduced(self, value: Any) -> Any:
        """Any other object, by the recipe that pickle would use to rebuild it."""
        try:
            reducer: Any = copyreg.dispatch_table.get(type(value))
            recipe = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            self.opaque.append(type(value).__name__)
            return ()
        if isinstance(recipe, str):
            home = getattr(value, "__module__", None)
            return home, recipe, _version(home)
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]

    def _is_own(self, name: str | None) -> bool:
        """Whether this module is the user's: a notebook, a script, or a file that is not installed."""
        module = sys.modules.get(name or "")
        if module is None or name == "__main__":
            return True
        if is_installed(module):
            return False
        self.modules[module.__name__] = module
        return True


def _hash(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _members(owner: Any) -> list[tuple[str, Any]]:
    slots = types.MemberDescriptorType, types.GetSetDescriptorType
    members = vars(owner).items()
    return sorted(item for item in members if item[0] not in BOOKKEEPING and not isinstance(item[1], slots))


def _registered(env_id: str) -> Any:
    spec = gym.registry[env_id]
    home = spec.entry_point.partition(":")[0] if isinstance(spec.entry_point, str) else "gymnasium"
    return spec, None if home.partition(".")[0] in ("gymnasium", "rlcourse") else _imported(home, None)


def _from_factory(kind: type) -> bool:
    return "<locals>" in kind.__qualname__


def _names(code: types.CodeType) -> Iterator[tuple[str, str]]:
    """The globals that this code reads and the modules that it imports, inner functions included."""
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    imported = ""
    for index, instruction in enumerate(instructions):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.opname, instruction.argval
        elif instruction.opname == "IMPORT_NAME":
            imported = "." * instructions[index - 2].argval + instruction.argval
            yield "IMPORT_NAME", imported
        elif instruction.opname == "IMPORT_FROM":  # which may name a submodule
            yield "IMPORT_NAME", f"{imported}{'' if imported.endswith('.') else '.'}{instruction.argval}"
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _imported(name: str, package: str | None) -> types.ModuleType | None:
    try:
        return importlib.import_module(name, package)
    except Exception:  # not a module, or a fault for the trial itself to meet and report
        return None


@functools.cache
def _version(module: str | None) -> str:
    top = (module or "").partition(".")[0]
    if not top or top in sys.stdlib_module_names:
        return ""
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(top)
    return " ".join(map(importlib.metadata.version, sorted(_distributions().get(top, ()))))


_distributions = functools.cache(importlib.metadata.packages_distributions)
