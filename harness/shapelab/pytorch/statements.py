"""An obligation as a claim: its terms, the ranges of its symbols, the facts about them and their example."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sympy

from shapelab.pytorch.bridge import BRIDGE, plain_range, promises
from shapelab.pytorch.decisions import BROKEN_CONTRACT, Obligation
from shapelab.pytorch.knowledge import symbols_in
from shapelab.pytorch.plain_values import value
from shapeproof import InputError
from shapeproof.bridge import Untranslatable
from shapeproof.claims import Claim, Range
from shapeproof.terms import Sort, Term

Point = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Statement:
    obligation: Obligation
    claim: Claim
    symbols: Mapping[str, Any]  # the sympy symbol behind each variable

    def by_symbol(self, point: Point) -> dict[Any, Any]:
        return {symbol: point[name] for name, symbol in self.symbols.items()}


def state(
    obligation: Obligation, examples: Mapping[Any, int] | None = None, *, facts: bool = True
) -> Statement:
    """`examples` gives values to symbols that have no hint. Without `facts`, only ranges are assumed.

    Raises Untranslatable.
    """
    known = obligation.known
    sides = [obligation.before] if obligation.kind == "bounds" else [obligation.before, obligation.after]
    symbols = symbols_in([*sides, *obligation.assume]) | obligation.symbols
    learned = known.facts_about(symbols) if facts else ()
    symbols |= symbols_in(learned)
    # A claim may rest on the promises in what it was given. The promises in a result are claims.
    given = [obligation.after if obligation.kind == "implies" else obligation.before, *obligation.assume]
    indices = obligation.fault != BROKEN_CONTRACT
    promised = list(dict.fromkeys(promise for expr in given for promise in promises(expr, indices)))
    named = dict(sorted((BRIDGE.term(symbol).value, symbol) for symbol in symbols))
    ranges: dict[Sort, dict[str, Range]] = {Sort.INT: {}, Sort.FLOAT: {}}
    for name, symbol in named.items():
        bounds = obligation.ranges.get(symbol) or known.ranges.get(symbol)
        ranges[BRIDGE.term(symbol).sort][name] = _range(symbol, bounds)
    example = _example(obligation, symbols, examples or {})
    if example is not None and not all(value(promise, example) for promise in promised):
        example = None
    try:
        claim = Claim(
            obligation.kind,
            _term(obligation.before),
            plain_range(obligation.after) if obligation.kind == "bounds" else _term(obligation.after),
            vars=ranges[Sort.INT],
            float_vars=ranges[Sort.FLOAT],
            assume=tuple(dict.fromkeys(map(_term, [*obligation.assume, *promised, *learned]))),
            example=None if example is None else {name: example[symbol] for name, symbol in named.items()},
        )
    except InputError as error:
        raise Untranslatable(str(error)) from None
    return Statement(obligation, claim, named)


def _term(expr: Any) -> Term:
    return expr if isinstance(expr, Term) else BRIDGE.term(sympy.sympify(expr))


def _example(
    obligation: Obligation, symbols: frozenset[Any], examples: Mapping[Any, int]
) -> dict[Any, Any] | None:
    """Only an environment's own ranges and facts have to hold at its hints."""
    hints = obligation.known.hints
    if obligation.ranges or obligation.known.lineage is None:
        return None
    example = {symbol: hints.get(symbol, examples.get(symbol)) for symbol in symbols}
    if not all(isinstance(hint, int | float | sympy.Number) for hint in example.values()):
        return None
    return {symbol: value(hint, {}) for symbol, hint in example.items()}


@lru_cache(maxsize=1 << 12)
def _range(symbol: Any, bounds: Any) -> Range:
    """The range that torch gave the symbol, narrowed by its sign flags."""
    low, high = plain_range(bounds) if bounds else (None, None)
    step = 1 if symbol.is_integer else 5e-324
    least = step if symbol.is_positive else 0 if symbol.is_nonnegative else None
    most = -step if symbol.is_negative else 0 if symbol.is_nonpositive else None
    return (
        max((end for end in (low, least) if end is not None), default=None),
        min((end for end in (high, most) if end is not None), default=None),
    )
