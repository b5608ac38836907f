"""Functions of Inductor's that turn an index into another of the same value."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import sympy
from torch.utils._sympy.functions import FloorDiv

from shapelab.pytorch.decisions import Decision, Obligation, as_written, same_value
from shapelab.pytorch.hooks import Finish, Hook
from shapelab.pytorch.knowledge import symbols_of
from shapelab.pytorch.scope import SIZEVARS, Scope, scope_of
from shapelab.pytorch.scripts import Reproduction, Script


@dataclass(frozen=True, slots=True)
class IndexRewrite(Decision):
    """The method `method` of SizeVarAllocator turned `index` into `result`."""

    method: str
    index: Any
    scope: Scope
    result: Any

    def obligations(self) -> Iterator[Obligation]:
        yield self.scope.equal(self.index, self.result)

    def reproduce(self, obligation: Obligation, script: Script) -> Reproduction:
        ask = self._ask(script, script.define("index", script.source(self.index)))
        return Reproduction(ask, same_value(script, self.index), lambda variables: variables.get("expr"))

    def operands(self) -> Iterable[Any]:
        return [self.index]

    def _ask(self, script: Script, index: str) -> str:
        return f"return {self.scope.allocator(script)}.{self.method}({index})"


class RangeSimplification(IndexRewrite):
    def obligations(self) -> Iterator[Obligation]:
        # A symbol with no range is a loaded index. Inductor checks those, so it is not negative.
        others = symbols_of(self.index) - self.scope.known.ranges.keys()
        natural = [
            as_written(sympy.Ge, other, 0) for other in sorted(others, key=str) if not other.is_nonnegative
        ]
        yield self.scope.equal(self.index, self.result, assume=natural)

    def _ask(self, script: Script, index: str) -> str:
        return (
            f"return {self.scope.allocator(script)}.{self.method}({index}, {self.scope.var_ranges(script)})"
        )


class Join(IndexRewrite):
    def _ask(self, script: Script, index: str) -> str:
        return f"return {script.imported(SIZEVARS, self.method)}({index})"


@dataclass(frozen=True, slots=True)
class DivisionPulledOut(IndexRewrite):
    candidates: tuple[Any, ...] | None

    def _ask(self, script: Script, index: str) -> str:
        among = "" if self.candidates is None else f", [{', '.join(map(script.source, self.candidates))}]"
        return (
            f"parts = {self.scope.allocator(script)}.{self.method}({index}{among})\n"
            f"return sympy.Basic.__new__({script.class_name(FloorDiv)}, *parts) if parts else None"
        )


def _rewriting(kind: type[IndexRewrite], method: str, index: Any, scope: Scope) -> Finish | None:
    if not isinstance(index, sympy.Basic) or scope.never_runs:
        return None
    return lambda result: None if result == index else kind(method, index, scope, sympy.sympify(result))


def _simplify(sizevars: Any, expr: Any) -> Finish | None:
    return _rewriting(IndexRewrite, "simplify", expr, scope_of(sizevars))


def _simplify_with_ranges(sizevars: Any, expr: Any, var_ranges: dict[Any, Any]) -> Finish | None:
    return _rewriting(
        RangeSimplification, "_simplify_with_ranges", expr, scope_of(sizevars, var_ranges.items())
    )


def _join_dimensions(expr: Any) -> Finish | None:
    return _rewriting(Join, "join_dimensions", expr, Scope())


def _combine_pairs(sizevars: Any, index: Any) -> Finish | None:
    return _rewriting(IndexRewrite, "combine_modular_indexing_pairs", index, scope_of(sizevars))


def _expand_floor_div(sizevars: Any, index: Any, candidate_vars: Iterable[Any] | None = None) -> Finish:
    scope = scope_of(sizevars)

    def finish(parts: Any) -> Decision | None:
        if not parts:
            return None
        candidates = None if candidate_vars is None else tuple(candidate_vars)
        return DivisionPulledOut("expand_floor_div", index, scope, as_written(FloorDiv, *parts), candidates)

    return finish


HOOKS = (
    Hook(SIZEVARS, "SizeVarAllocator.simplify", "index", _simplify),
    Hook(SIZEVARS, "SizeVarAllocator._simplify_with_ranges", "index", _simplify_with_ranges),
    Hook(SIZEVARS, "join_dimensions", "index", _join_dimensions, decided_in="_join_dimensions_cached"),
    Hook(SIZEVARS, "SizeVarAllocator.combine_modular_indexing_pairs", "index", _combine_pairs),
    Hook(SIZEVARS, "SizeVarAllocator.expand_floor_div", "index", _expand_floor_div),
)
