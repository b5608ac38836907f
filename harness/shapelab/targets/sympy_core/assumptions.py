"""What sympy's `is_*` answers say of a value, as terms."""

from collections.abc import Callable

from shapeproof import terms
from shapeproof.terms import Term

_SIGNS: dict[str, Callable[[Term], Term]] = {
    "positive": lambda x: terms.gt(x, 0),
    "negative": lambda x: terms.lt(x, 0),
    "nonnegative": lambda x: terms.ge(x, 0),
    "nonpositive": lambda x: terms.le(x, 0),
}
MEANINGS: dict[str, Callable[[Term], Term]] = {
    "integer": lambda x: terms.eq(terms.floor(x), x),
    "even": lambda x: terms.eq(x % 2, 0),
    "odd": lambda x: terms.eq(x % 2, 1),
    "zero": lambda x: terms.eq(x, 0),
    **_SIGNS,
    **{f"extended_{name}": meaning for name, meaning in _SIGNS.items()},
}
# The others follow from these for a real number.
ASKED = ("integer", "even", "zero", "positive", "negative")
