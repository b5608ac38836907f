import operator
from fractions import Fraction
from math import inf

import pytest
import sympy

from shapelab.symbolic import DeclarationError, ValueRange, bound_sympy
from shapelab.symbolic.expressions.functions import FloorDiv, Mod, ModularIndexing

x, y = sympy.symbols("x y", integer=True)
RANGES = {x: ValueRange(-3, 8), y: ValueRange(2, 4)}


@pytest.mark.parametrize(
    ("expr", "low", "high"),
    [
        (2 * x - y, -10, 14),
        (x**2, 0, 64),
        (x / y, Fraction(-3, 2), 4),
        (sympy.floor(x / y), -2, 4),
        (FloorDiv(x, -y), -4, 1),
        (Mod(x, -y), -3, 0),
        (sympy.Mod(x, y), 0, 3),
        (ModularIndexing(x + 3, 4, 8), 0, 2),
        (sympy.Max(x, y), 2, 8),
        (sympy.sqrt(y + 12) * 0 + sympy.Abs(x), 0, 8),
        (sympy.Piecewise((y, x > 0), (-1, True)), -1, 4),
        (sympy.And(y > 1, x < 9), True, True),
        (sympy.Or(y > 4, x > 0), False, True),
        (x + 0.5, Fraction(-5, 2), Fraction(17, 2)),
        (sympy.sin(x), -inf, inf),
        (sympy.Symbol("p", integer=True, positive=True) + 1, 2, inf),
        (sympy.Symbol("r", positive=True), 0, inf),
    ],
    ids=str,
)
def test_bounds_of_sympy_expressions(expr, low, high):
    found = bound_sympy(expr, RANGES)
    assert (found.low, found.high) == (low, high)


def test_intersection_and_union():
    assert ValueRange(0, 5) & ValueRange(3, inf) == ValueRange(3, 5)
    assert ValueRange(0, 2) & ValueRange(3, 4) is None
    assert ValueRange(0, 2) | ValueRange(0.5, 4, "real") == ValueRange(0, 4, "real")


def test_maps():
    span = ValueRange(-2, 3)
    assert span.map_decreasing(operator.neg) == span.map_monotone(operator.neg) == ValueRange(-3, 2)
    assert span.map_convex(lambda end: (end - 1) ** 2, lowest_at=1) == ValueRange(0, 9)
    assert span.map_monotone_with(span, operator.mul) == ValueRange(-6, 9)


@pytest.mark.parametrize("ends", [(3, 2), (inf, inf), (float("nan"), 1)])
def test_an_empty_range_is_refused(ends):
    with pytest.raises(DeclarationError, match="empty"):
        ValueRange(*ends)
