"""Integer arithmetic on plain sympy."""

import sympy
from sympy.core.cache import clear_cache
from sympy.core.random import seed


class SympyEnvironment:
    """sympy keeps no ranges and no guards: all that it knows of an input is its sign."""

    eq, ne = staticmethod(sympy.Eq), staticmethod(sympy.Ne)
    floor, ceil = staticmethod(sympy.floor), staticmethod(sympy.ceiling)
    minimum, maximum = staticmethod(sympy.Min), staticmethod(sympy.Max)

    def __init__(self) -> None:
        clear_cache()
        seed(0)  # sympy tries the handlers of an assumption in a random order

    def size(self, name: str, example: int, low: int = 0, high: int | None = None) -> sympy.Symbol:
        return self.integer(name, example, low, high)

    def integer(
        self, name: str, example: int, low: int | None = None, high: int | None = None
    ) -> sympy.Symbol:
        if low is not None and low >= 0:
            sign = {"positive" if low else "nonnegative": True}
        elif high is not None and high <= 0:
            sign = {"negative" if high else "nonpositive": True}
        else:
            sign = {}
        return sympy.Symbol(name, integer=True, **sign)

    unbacked = integer

    def ratio(self, a: sympy.Expr | int, b: sympy.Expr | int) -> sympy.Expr:
        return sympy.S(a) / b

    def simplify(self, value: sympy.Expr) -> sympy.Expr:
        # Its cost grows steeply with size, by design. That is slow, but it is not a hang.
        return sympy.simplify(value) if sympy.count_ops(value) <= 10 else value

    def static(self, condition: sympy.Basic) -> bool | None:
        return bool(condition) if condition in (sympy.true, sympy.false) else None

    def admits(self, point: dict[str, int]) -> bool:
        return True

    def value_at(self, value: sympy.Basic, point: dict[str, int]) -> object:
        try:
            return value.xreplace(
                {symbol: sympy.Integer(point[symbol.name]) for symbol in value.free_symbols}
            )
        except (ZeroDivisionError, TypeError, ValueError):  # sympy's ways to say that it is undefined here
            return None
