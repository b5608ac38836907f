"""What Python's operators do not give alike on ints, SymInts and terms.

Nothing here but `choose` branches on a symbolic value, so nothing else adds a guard.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from shapelab.symbolic import SymBool, SymInt, is_concrete, sym_max, sym_min
from shapeproof import terms
from shapeproof.terms import Term

Size: TypeAlias = Any
"""An int, a SymInt or a term. One formula may mix ints with either of the others."""

Truth: TypeAlias = Any
"""A bool, a SymBool or a term, as the sizes that it speaks of."""


class TermHolder:
    """A number with Python's operators that keeps a term inside, as the unknowns of the view proofs do."""

    def lift(self, build: Callable[[Size, Size], Term], a: Size, b: Size) -> Size:
        """`build` on the terms inside `a` and `b`, one of which is this number."""
        raise NotImplementedError


def _on_any_size(
    on_terms: Callable[[Size, Size], Term], on_numbers: Callable[[Size, Size], Any]
) -> Callable[[Size, Size], Any]:
    def apply(a: Size, b: Size) -> Any:
        if isinstance(a, Term) or isinstance(b, Term):
            return on_terms(a, b)
        result = on_numbers(a, b)
        # A settled comparison becomes a plain bool, so that `every` and `some` can stop early.
        return bool(result) if isinstance(result, SymBool) and is_concrete(result) else result

    return apply


def _extremum(
    on_terms: Callable[[Size, Size], Term], on_symints: Callable[..., Size], on_ints: Callable[..., int]
) -> Callable[[Size, Size], Size]:
    def apply(a: Size, b: Size) -> Size:
        for operand in (a, b):
            if isinstance(operand, SymInt):
                return on_symints(a, b)
            if isinstance(operand, TermHolder):
                return operand.lift(on_terms, a, b)
        return on_ints(a, b)

    return _on_any_size(on_terms, apply)


equal = _on_any_size(terms.eq, operator.eq)
differ = _on_any_size(terms.ne, operator.ne)
less = _on_any_size(terms.lt, operator.lt)
at_most = _on_any_size(terms.le, operator.le)
minimum = _extremum(terms.minimum, sym_min, min)
maximum = _extremum(terms.maximum, sym_max, max)
_both = _on_any_size(terms.all_of, operator.and_)
_either = _on_any_size(terms.any_of, operator.or_)


def every(conditions: Iterable[Truth]) -> Truth:
    """The conjunction, which stops at a plain False."""
    return _join(conditions, _both, neutral=True)


def some(conditions: Iterable[Truth]) -> Truth:
    """The disjunction, which stops at a plain True."""
    return _join(conditions, _either, neutral=False)


def _join(conditions: Iterable[Truth], join: Callable[[Truth, Truth], Truth], *, neutral: bool) -> Truth:
    result: Truth = neutral
    for condition in conditions:
        if not isinstance(condition, bool):
            result = condition if result is neutral else join(result, condition)
        elif condition is not neutral:
            return condition
    return result


def choose(condition: Truth, then: Size, otherwise: Size) -> Size:
    """A conditional term, or else a branch: on a SymBool that is a guard."""
    if isinstance(condition, Term):
        return terms.if_else(condition, then, otherwise)
    return then if condition else otherwise
