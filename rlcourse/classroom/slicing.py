"""Finding an answer by its name, with only the imports, constants and helpers that it needs."""

import ast
import dataclasses
import re
import symtable
from collections.abc import Iterator, Sequence

from rlcourse.classroom.reading import Cell
from rlcourse.classroom.statements import Broken, statements

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
TRAINING = {"train", "evaluate", "sweep", "check", "all_pass", "backward"}  # never run at the top level
FILLING = {"append", "extend", "insert", "update", "add", "setdefault"}


@dataclasses.dataclass(frozen=True)
class Statement:
    source: str
    binds: frozenset[str]
    changes: frozenset[str] = frozenset()  # names whose objects it fills in
    reads_now: frozenset[str] = frozenset()
    reads_later: frozenset[str] = frozenset()  # when a function that it defines is called
    is_import: bool = False
    error: str = ""


class Program:
    """A submission's top-level statements, in the order of the file."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        nodes = (node for cell in cells if cell.is_code for node in statements(cell.source))
        self.statements = [statement for node in nodes for statement in _describe(node)]
        self._binders: dict[str, list[int]] = {}
        for i, statement in enumerate(self.statements):
            for name in statement.binds:
                self._binders.setdefault(name, []).append(i)

    def definitions(self, name: str) -> list[int]:
        """Importing the library's function to compare with does not replace one's own."""
        places = self._binders.get(name, [])
        return [i for i in places if not self.statements[i].is_import] or places

    def defines(self, name: str) -> bool:
        starts = f"def {name}", f"class {name}", "@"
        return any(self.statements[i].source.startswith(starts) for i in self.definitions(name))

    def needed_for(self, name: str) -> list[Statement]:
        """The last definition of `name` and all that it depends on, or nothing if there is none."""
        todo, chosen = self.definitions(name)[-1:], set()
        while todo:
            if (i := todo.pop()) in chosen:
                continue
            chosen.add(i)
            statement = self.statements[i]
            reads = [(used, i) for used in statement.reads_now]
            for used, before in reads + [(used, len(self.statements)) for used in statement.reads_later]:
                places = self.definitions(used) if used == name else self._binders.get(used, [])
                todo += self._suppliers(used, places, before)
        stars = [self.statements[i] for i in self._binders.get("*", []) if chosen]
        return stars + [self.statements[i] for i in sorted(chosen)]

    def _suppliers(self, name: str, places: list[int], before: int) -> list[int]:
        imports = [i for i in places if self.statements[i].is_import]
        # If nothing above binds it, the cells were run in another order than they stand in.
        last = ([i for i in places if i < before] or places)[-1:]
        if not last or last[0] in imports:
            return imports  # `import a.b` and `import a.c` both count
        return last + [i for i in range(last[0] + 1, before) if name in self.statements[i].changes]


def _describe(node: ast.stmt | Broken) -> Iterator[Statement]:
    if isinstance(node, Broken):
        if match := re.match(r"def\s+(\w+)|class\s+(\w+)|(\w+)\s*=", node.source):
            yield Statement(node.source, frozenset(filter(None, match.groups())), error=node.message)
    elif isinstance(node, ast.Import | ast.ImportFrom):
        for alias in node.names:  # one by one, so that an unused package need not be installed
            start = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
            name = alias.asname or alias.name.partition(".")[0]
            yield Statement(f"{start}import {ast.unparse(alias)}", frozenset([name]), is_import=True)
    else:
        try:
            yield from _analyse(node)
        except SyntaxError as error:  # what only the compiler finds, such as a repeated argument
            yield from _describe(Broken(ast.unparse(node), f"SyntaxError: {error.msg}"))
        except RecursionError:
            yield from _describe(
                Broken(f"def {getattr(node, 'name', '')}", "This code is nested too deeply.")
            )


def _analyse(node: ast.stmt) -> Iterator[Statement]:
    inside = list(_run_now(node))
    calls = [each.func for each in inside if isinstance(each, ast.Call)]
    trains = any(getattr(call, "attr", getattr(call, "id", "")) in TRAINING for call in calls)
    if trains or isinstance(node, ast.If) and "__name__" in ast.unparse(node.test):
        for each in inside:
            if isinstance(each, (ast.Import, ast.ImportFrom, *DEFINITIONS)):
                yield from _describe(each)
        return
    source = ast.unparse(node)
    table = symtable.symtable(f"from __future__ import annotations\n{source}", "<answer>", "exec")
    symbols = [symbol for symbol in table.get_symbols() if symbol.get_name() != "annotations"]
    binds = {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}
    now = {s.get_name() for s in symbols if s.is_referenced()}
    now |= {_root(each.target) for each in inside if isinstance(each, ast.AugAssign)}
    later = set(_globals_within(table))
    if not isinstance(node, DEFINITIONS):
        now |= later - binds  # a comprehension runs at once
    parts = [each for each in inside if isinstance(each, ast.Subscript | ast.Attribute)]
    changes = {_root(p) for p in parts if isinstance(p.ctx, ast.Store) or getattr(p, "attr", "") in FILLING}
    yield Statement(source, frozenset(binds), frozenset(changes), frozenset(now), frozenset(later))


def _run_now(node: ast.AST) -> Iterator[ast.AST]:
    """The node and those inside it, without the bodies of functions and classes."""
    yield node
    if not isinstance(node, (*DEFINITIONS, ast.Lambda)):
        for child in ast.iter_child_nodes(node):
            yield from _run_now(child)


def _globals_within(table: symtable.SymbolTable) -> Iterator[str]:
    for child in table.get_children():
        yield from (symbol.get_name() for symbol in child.get_symbols() if symbol.is_global())
        yield from _globals_within(child)


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return getattr(node, "id", "")
