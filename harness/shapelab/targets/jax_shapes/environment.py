"""Size arithmetic on JAX's symbolic dimensions."""

import operator
from collections.abc import Callable
from typing import Any

from jax import core, errors, export
from jax._src.export import shape_poly


def _asking(compare: Callable[[Any, Any], bool]) -> Any:
    def answer(a: Any, b: Any) -> bool | None:
        try:
            return compare(a, b)
        except errors.InconclusiveDimensionOperation:
            return None

    return staticmethod(answer)


class JaxEnvironment:
    """A dimension is at least 1, so only inputs with such an example are symbolic; the rest are constants.

    There is no `==`: JAX documents that it answers False whenever it cannot tell.
    """

    minimum, maximum = staticmethod(core.min_dim), staticmethod(core.max_dim)
    lt, le, gt, ge = map(_asking, (operator.lt, operator.le, operator.gt, operator.ge))

    def __init__(self) -> None:
        self.scope = export.SymbolicScope()
        self.ranges: dict[str, tuple[int, int | None]] = {}

    def size(self, name: str, example: int, low: int = 1, high: int | None = None) -> Any:
        if example < 1:
            self.ranges[name] = example, example
            return example
        self.ranges[name] = max(1, low), high
        # The public way takes every constraint at once, before the program has declared its inputs.
        for constraint in [f"{name} >= {low}"] * (low > 1) + [f"{name} <= {high}"] * (high is not None):
            self.scope._parse_and_process_explicit_constraint(constraint)
        return export.symbolic_shape(name, scope=self.scope)[0]

    unbacked = size

    def static(self, answer: bool | None) -> bool | None:
        return answer

    def bounds(self, value: Any) -> tuple[int | None, ...]:
        ends = shape_poly._bounds_decision(value, shape_poly.BoundsPrecision.BEST)
        return tuple(end if isinstance(end, int) else None for end in ends)

    def admits(self, point: dict[str, int]) -> bool:
        ranges = self.ranges.items()
        return all(
            low <= point[name] and (high is None or point[name] <= high) for name, (low, high) in ranges
        )

    def value_at(self, value: Any, point: dict[str, int]) -> Any:
        return value._evaluate(point) if export.is_symbolic_dim(value) else value
