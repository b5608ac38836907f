from itertools import product

import pytest
import sympy

from shapelab.symbolic import DivisionByZeroError, ShapeEnv
from shapelab.symbolic.expressions import functions as f

n, m = sympy.symbols("n m", integer=True, positive=True)

MEANINGS = {
    f.FloorDiv: lambda a, b: a // b,
    f.CeilDiv: lambda a, b: -(-a // b),
    f.Mod: lambda a, b: a % b,
    f.ExactDiv: lambda a, b: a // b,
    f.LShift: lambda a, b: a << b,
    f.RShift: lambda a, b: a >> b,
}


@pytest.mark.parametrize("function", MEANINGS, ids=str)
def test_constants_fold_as_in_python(function):
    for a, b in product([-(2**70) - 1, -7, -1, 0, 6, 2**53 + 1], [-3, -1, 1, 4]):
        if b > 0 or issubclass(function, f.Division):
            assert function(a, b) == MEANINGS[function](a, b)


def test_substitution_folds():
    assert f.ModularIndexing(-n, 2, m).subs({n: 5, m: 4}) == -5 // 2 % 4


def test_division_by_zero_is_an_error():
    with pytest.raises(DivisionByZeroError):
        f.FloorDiv(1, 0)


def test_remainder_does_not_take_sympys_folds():
    assert f.Mod(n * (2 * m + 2), 6).subs({n: 4, m: 3}) == 2
    assert f.Mod(f.Mod(n, 3) * 2, 3).subs(n, 2) == 1


def test_the_engines_expressions_work_in_sympy():
    env = ShapeEnv("off")
    size = env.size("n", 12)
    expr = (3 * (size // 5) * size - size % 7 + 1).expr
    assert expr.is_integer
    assert expr.subs(size.expr, 23) == sympy.expand(expr).subs(size.expr, 23) == 3 * 4 * 23 - 2 + 1
    assert str((size > 20).expr) == "n >= 21"
