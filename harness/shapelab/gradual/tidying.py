"""Keeps sizes short while a graph is walked.

Without this a size grows with every layer, and the two arms of a residual block look different. Sums of
products are collected, constants leave quotients, and intervals settle what comparisons they can. What
remains is the solver's.
"""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, TypeAlias

from shapelab.tensors.arithmetic import Size, every, some
from shapeproof import terms
from shapeproof.semantics import apply
from shapeproof.terms import COMPARISONS, Op, Term

Interval: TypeAlias = tuple[float, float]
_Sum: TypeAlias = dict[tuple[Term, ...], int]  # a coefficient for each product of atoms

ANYTHING: Interval = (-math.inf, math.inf)
_MOST_PRODUCTS = 64


class Tidier:
    """Rewrites integer and boolean terms to equal ones, wherever they are defined within `ranges`."""

    def __init__(self, ranges: dict[str, Interval]) -> None:
        self.ranges = ranges
        self._tidied: dict[Term, Size] = {}
        self._sums: dict[Term, _Sum] = {}
        self._intervals: dict[Term, Interval] = {}
        self._serials: dict[Term, int] = {}

    def __call__(self, value: Size) -> Size:
        """A plain int or bool where the value is settled, and otherwise a term."""
        if not isinstance(value, Term):
            return value
        if value not in self._tidied:
            tidied = self._tidied[value] = self._rewrite(value)
            if isinstance(tidied, Term):
                self._tidied[tidied] = tidied
        return self._tidied[value]

    def interval(self, value: Size) -> Interval:
        if not isinstance(value, Term):
            return value, value
        if value not in self._intervals:
            self._intervals[value] = self._bound(value)
        return self._intervals[value]

    def _rewrite(self, term: Term) -> Size:
        if not term.args:
            return term.value if term.op is Op.CONST else term
        if term.op is Op.IF and not isinstance(settled := self(term.args[0]), Term):
            return self(term.args[1 if settled else 2])
        args = [self(arg) for arg in term.args]
        if not any(isinstance(arg, Term) for arg in args):
            value = apply(term.op, *args)
            return value if isinstance(value, int) else term
        match term.op:
            case Op.ADD:
                return self._build(_total(map(self._sum, args)))
            case Op.NEG:
                return self._build(_scaled(self._sum(args[0]), -1))
            case Op.MUL:
                return self._product(args)
            case Op.FLOOR_DIV:
                return self._quotient(*args)
            case Op.MOD:
                return self._remainder(*args)
            case Op.MIN | Op.MAX if len(args) == 2:
                return self._extreme(term.op, *args)
            case Op.AND | Op.OR:
                return (every if term.op is Op.AND else some)(dict.fromkeys(args))
            case Op.IF if args[1] == args[2]:
                return args[1]
            case op if op in COMPARISONS:
                return self._compare(op, *args)
        return terms.BUILDERS[term.op](*args)

    def _sum(self, value: Size) -> _Sum:
        if isinstance(value, Term):
            return self._sums.get(value) or {(value,): 1}
        return {(): int(value)} if value else {}

    def _serial(self, atom: Term) -> int:
        return self._serials.setdefault(atom, len(self._serials))

    def _build(self, parts: _Sum) -> Size:
        if not any(parts):
            return parts.get((), 0)
        order = sorted(parts, key=lambda atoms: (-len(atoms), [self._serial(atom) for atom in atoms]))
        built = terms.add(*(_scaled_product(parts[atoms], atoms) for atoms in order))
        self._sums[built], self._tidied[built] = parts, built
        return built

    def _product(self, factors: list[Size]) -> Size:
        result: _Sum = {(): 1}
        for factor in factors:
            parts = self._sum(factor)
            if len(result) * len(parts) > _MOST_PRODUCTS and isinstance(factor, Term):
                parts = {(factor,): 1}
            result = _total(
                {tuple(sorted(a + b, key=self._serial)): m * n}
                for a, m in result.items()
                for b, n in parts.items()
            )
        return self._build(result)

    def _quotient(self, dividend: Size, divisor: Size) -> Size:
        if divisor == 0:
            return terms.floor_div(dividend, divisor)
        top, bottom = _cancelled(self._sum(dividend), self._sum(divisor))
        divisor = self._build(bottom)
        if isinstance(divisor, Term) or divisor < 0:
            return terms.floor_div(self._build(top), divisor)
        whole = self._build({atoms: n // divisor for atoms, n in top.items() if n // divisor})
        rest = {atoms: n % divisor for atoms, n in top.items() if n % divisor}
        offset = rest.pop((), 0)
        if not rest:
            return whole
        inner = self._build(rest)
        if inner.op is Op.FLOOR_DIV and inner.args[1].op is Op.CONST and inner.args[1].value > 0:
            first = inner.args[1].value
            return self(whole + (inner.args[0] + offset * first) // (first * divisor))
        atom = terms.floor_div(self(inner + offset), divisor)
        return self._build(_total((self._sum(whole), {(atom,): 1})))

    def _remainder(self, dividend: Size, divisor: Size) -> Size:
        if divisor == 0:
            return terms.mod(dividend, divisor)
        if self._build(_cancelled(self._sum(dividend), self._sum(divisor))[1]) == 1:
            return 0
        if not isinstance(divisor, Term):
            dividend = self._build({a: n % divisor for a, n in self._sum(dividend).items() if n % divisor})
        return dividend % divisor

    def _extreme(self, op: Op, a: Size, b: Size) -> Size:
        for smaller, larger in ((a, b), (b, a)):
            if self._compare(Op.LE, smaller, larger) is True:
                return smaller if op is Op.MIN else larger
        return terms.BUILDERS[op](a, b)

    def _compare(self, op: Op, a: Size, b: Size) -> Size:
        difference = _total((self._sum(a), _scaled(self._sum(b), -1)))
        low, high = self.interval(self._build(difference))
        outcomes = {apply(op, sign, 0) for sign, met in enumerate(_signs(low, high), start=-1) if met}
        return outcomes.pop() if len(outcomes) == 1 else terms.BUILDERS[op](a, b)

    def _bound(self, term: Term) -> Interval:
        if not term.args:
            return (term.value, term.value) if term.op is Op.CONST else self.ranges.get(term.value, ANYTHING)
        lows, highs = zip(*map(self.interval, term.args), strict=True)
        match term.op:
            case Op.ADD:
                return sum(lows), sum(highs)
            case Op.NEG:
                return -highs[0], -lows[0]
            case Op.MUL:
                corners: list[float] = [1]
                for ends in zip(lows, highs, strict=True):
                    corners = [a * b if a and b else 0 for a in (min(corners), max(corners)) for b in ends]
                return min(corners), max(corners)
            case Op.FLOOR_DIV if lows[1] == highs[1] > 0:
                low, high = (end // lows[1] if isinstance(end, int) else end for end in (lows[0], highs[0]))
                return low, high
            case Op.FLOOR_DIV if min(lows) >= 0:
                return 0, highs[0]
            case Op.MOD if lows[1] > 0:
                return 0, highs[1] - 1
            case Op.MIN:
                return min(lows), min(highs)
            case Op.MAX:
                return max(lows), max(highs)
            case Op.IF:
                return min(lows[1:]), max(highs[1:])
        return ANYTHING


def _signs(low: float, high: float) -> tuple[bool, bool, bool]:
    """Whether the interval has a negative number, zero, and a positive number."""
    return low < 0, low <= 0 <= high, high > 0


def _scaled_product(coefficient: int, atoms: tuple[Term, ...]) -> Term:
    factors: tuple[Any, ...] = atoms if abs(coefficient) == 1 and atoms else (abs(coefficient), *atoms)
    return terms.mul(*factors) if coefficient > 0 else -terms.mul(*factors)


def _scaled(parts: _Sum, factor: int) -> _Sum:
    return {atoms: n * factor for atoms, n in parts.items()}


def _total(sums: Iterable[_Sum]) -> _Sum:
    total: Counter[tuple[Term, ...]] = Counter()
    for parts in sums:
        total.update(parts)
    return {atoms: n for atoms, n in total.items() if n}


def _cancelled(top: _Sum, bottom: _Sum) -> tuple[_Sum, _Sum]:
    """The two sums without the factors that all their products share."""
    if top == bottom:
        return {(): 1}, {(): 1}
    number = math.gcd(*top.values(), *bottom.values())
    first, *others = map(Counter, (*top, *bottom))
    for atoms in others:
        first &= atoms

    def divided(parts: _Sum) -> _Sum:
        return {tuple((Counter(atoms) - first).elements()): n // number for atoms, n in parts.items()}

    return divided(top), divided(bottom)
