"""Index arithmetic on tinygrad's UOps, simplified after each operator."""

import operator
from collections.abc import Callable
from typing import Any

from tinygrad.uop.divandmod import fold_divmod_general
from tinygrad.uop.ops import Ops, UOp, exec_alu


def _simplifying(build: Callable[..., Any]) -> Any:
    return staticmethod(
        lambda *args: build(*(a if isinstance(a, UOp) else UOp.const(a) for a in args)).simplify()
    )


class TinygradEnvironment:
    """A tinygrad variable needs both its bounds. One that the program leaves out is made from the example."""

    add, sub, mul = map(_simplifying, (operator.add, operator.sub, operator.mul))
    neg = _simplifying(operator.neg)
    floor_div, mod = map(_simplifying, (operator.floordiv, operator.mod))
    trunc_div = _simplifying(lambda a, b: a.alu(Ops.CDIV, b))
    minimum, maximum, ite = map(_simplifying, (UOp.minimum, UOp.maximum, UOp.where))
    lt, le, gt, ge = map(_simplifying, (operator.lt, operator.le, operator.gt, operator.ge))
    eq, ne, negate = map(_simplifying, (UOp.eq, UOp.ne, UOp.logical_not))
    both, either = map(_simplifying, (operator.and_, operator.or_))

    def __init__(self) -> None:
        fold_divmod_general.cache_clear()
        for reference in list(type(UOp).ucache.values()):  # nodes are interned, and remember their bounds
            getattr(reference(), "__dict__", {}).pop("_min_max", None)
        self.ranges: dict[str, tuple[int, int]] = {}

    def integer(self, name: str, example: int, low: int | None = None, high: int | None = None) -> Any:
        least = min(0, 2 * example) if low is None else low
        self.ranges[name] = least, abs(2 * example) + 1 if high is None else high
        return UOp.variable(name, *self.ranges[name])

    size = unbacked = integer

    def bounds(self, value: Any) -> tuple[int, int]:
        return int(value.vmin), int(value.vmax)

    def static(self, condition: Any) -> bool | None:
        return bool(condition.vmin) if condition.vmin == condition.vmax else None

    def admits(self, point: dict[str, int]) -> bool:
        return all(low <= point[name] <= high for name, (low, high) in self.ranges.items())

    def value_at(self, value: Any, point: dict[str, int]) -> Any:
        """Not by `sym_infer`, which goes through the simplifier under test."""
        if value.is_variable:
            return point[value.expr]
        if value.op is Ops.CONST:
            return value.val
        operands = [self.value_at(source, point) for source in value.src]
        return (
            value.dtype.const(*operands)
            if value.op is Ops.CAST
            else exec_alu(value.op, value.dtype, operands)
        )
