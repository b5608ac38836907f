"""What Python's operators do not give alike on ints, SymInts and terms.

Nothing here but `choose` branches on a symbolic value, so nothing else adds a guard.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from shapeproof import terms
from shapeproof.terms import Term

Size: TypeAlias = Any
"""An int, a SymInt or a term. One formula may mix ints with either of the others."""

Truth: TypeAlias = Any
"""A bool, a SymBool or a term, as the sizes that it speaks of."""


def _on_any_size(
    on_terms: Callable[[Size, Size], Term], on_numbers: Callable[[Size, Size], Any]
) -> Callable[[Size, Size], Any]:
    def apply(a: Size, b: Size) -> Any:
        return on_terms(a, b) if isinstance(a, Term) or isinstance(b, Term) else on_numbers(a, b)

    return apply


equal = _on_any_size(terms.eq, operator.eq)
differ = _on_any_size(terms.ne, operator.ne)
less = _on_any_size(terms.lt, operator.lt)
at_most = _on_any_size(terms.le, operator.le)
minimum = _on_any_size(terms.minimum, min)
maximum = _on_any_size(terms.maximum, max)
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
