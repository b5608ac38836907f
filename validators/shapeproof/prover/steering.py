"""Moves a point until it satisfies some facts. A random point almost never has `c1 % c0 == 0`."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from shapeproof.claims import Range, within
from shapeproof.semantics import TOO_LARGE, values_at
from shapeproof.terms import COMPARISONS, Number, Op, Sort, Term, conjuncts, walk

_PASSES = 3
_STEPS = (1, 8, 4096)  # a quotient is flat over a short step
_FARTHEST = 2**1000
_MAX_WORK = 300_000


class Steering:
    def __init__(self, facts: Sequence[Term], ranges: Mapping[str, Range], chance: random.Random) -> None:
        self._facts = conjuncts(*facts)
        self._ranges = ranges
        self._random = chance
        self._orders: dict[Term, list[Term]] = {}
        self._work = 0

    @property
    def needed(self) -> bool:
        return bool(self._facts)

    def steer(self, point: dict[str, Number]) -> bool:
        """Mends each broken fact in turn by changing one variable. False once the budget is spent."""
        for _ in range(_PASSES):
            moved = False
            for fact in self._facts:
                if self._work > _MAX_WORK:
                    return False
                values = self._values(fact, point)
                if values[fact] != 1:
                    self._mend(fact, values, point)
                    moved = True
            if not moved:
                break
        return True

    def _values(self, term: Term, point: Mapping[str, Number]) -> dict[Term, Any]:
        if term not in self._orders:
            self._orders[term] = walk(term)
        self._work += len(self._orders[term])
        return values_at(self._orders[term], point)

    def _mend(self, fact: Term, values: dict[Term, Any], point: dict[str, Number]) -> None:
        comparison = self._at_fault(fact, values)
        wrong = self._values(comparison, point)[comparison]
        variables = [term for term in self._orders[comparison] if term.op is Op.VAR]
        for variable in self._random.sample(variables, min(3, len(variables))):
            name, start = variable.value, point[variable.value]
            for value in self._candidates(comparison, variable, point):
                if within(value, self._ranges[name]):
                    point[name] = value
                    if self._values(comparison, point)[comparison] not in (wrong, None, TOO_LARGE):
                        return
            point[name] = start

    def _at_fault(self, term: Term, values: dict[Term, Any]) -> Term:
        """A comparison inside `term` whose flipping helps to flip `term`."""
        while term.op in (Op.AND, Op.OR, Op.NOT):
            alike = [arg for arg in term.args if values[arg] == values[term]]
            term = self._random.choice(alike or term.args)
        return term

    def _candidates(self, comparison: Term, variable: Term, point: dict[str, Number]) -> list[Number]:
        """Values around the one at which a secant makes the two sides meet."""
        name, start = variable.value, point[variable.value]
        is_float = variable.sort is Sort.FLOAT
        meeting: Number = start
        if (gap := self._gap(comparison, point)) is not None:
            for step in _STEPS:
                further = self._gap(comparison, {**point, name: start + step})
                if further is not None and further != gap:
                    rise, run = gap * step, further - gap
                    meeting = Fraction(start) - Fraction(rise, run) if is_float else start - rise // run
                    break
        if not -_FARTHEST < meeting < _FARTHEST:
            return []
        if is_float:
            return [float(meeting + offset) for offset in (0, Fraction(1, 2), Fraction(-1, 2))]
        return [round(meeting) + offset for offset in (0, 1, -1, 2, -2)]

    def _gap(self, comparison: Term, point: Mapping[str, Number]) -> int | Fraction | None:
        if comparison.op not in COMPARISONS:
            return None
        values = self._values(comparison, point)
        left, right = (values[side] for side in comparison.args)
        if left is None or right is None or TOO_LARGE in (left, right):
            return None
        return (
            left - right
            if isinstance(left, int) and isinstance(right, int)
            else Fraction(left) - Fraction(right)
        )
