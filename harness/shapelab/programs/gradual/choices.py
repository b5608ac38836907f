"""Draws arguments that mostly suit a tensor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

SIZES = (1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 12)


@dataclass(frozen=True)
class Choices:
    """`x` is the tensor to work on. `tensors` and `numbers` hold the example values of the names so far."""

    random: Random
    x: str
    tensors: dict[str, tuple[int, ...]]
    numbers: dict[str, int]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensors[self.x]

    def one(self, *options: Any) -> Any:
        return self.random.choice(options)

    def between(self, low: int, high: int) -> int:
        return self.random.randint(low, max(low, high))

    def dim(self, extra: int = 0) -> int:
        rank = max(len(self.shape) + extra, 1)
        return self.between(-rank, rank - 1)

    def extent(self, dim: int) -> int:
        """The size of a dimension of `x`, as a layer's positive width."""
        return max(self.shape[dim], 1) if -len(self.shape) <= dim < len(self.shape) else 2

    def size(self, value: int) -> int | str:
        """The value, by name if a size that was read from a tensor has it."""
        names = [name for name, number in self.numbers.items() if number == value]
        return self.one(*names, *names, value)  # type: ignore[no-any-return]

    def any_size(self, low: int = 0, high: int = 5) -> int | str:
        return self.one(*self.numbers, self.between(low, high), self.between(low, high))  # type: ignore[no-any-return]

    def bound(self) -> int | str | None:
        return self.one(None, self.any_size(-4, 6))  # type: ignore[no-any-return]

    def other(self) -> str:
        return self.one(*self.tensors)  # type: ignore[no-any-return]

    def order(self) -> tuple[int, ...]:
        dims = list(range(len(self.shape)))
        return tuple(dims.pop(self.between(0, len(dims) - 1)) for _ in self.shape)

    def regrouped(self) -> tuple[int | str, ...]:
        """A shape with as many elements as `x`: neighbours are merged, and sizes split."""
        sizes: list[int] = []
        for size in self.shape:
            factor = self.one(*(d for d in range(1, 5) if size % d == 0))
            if sizes and self.one(True, False):
                sizes[-1] *= size
            else:
                sizes += self.one([size], [size], [factor, size // factor])
        return self._with_open_size(sizes or [math.prod(self.shape)])

    def _with_open_size(self, sizes: Sequence[int]) -> tuple[int | str, ...]:
        open_at = self.between(-1, len(sizes) - 1)
        return tuple(-1 if dim == open_at else self.size(size) for dim, size in enumerate(sizes))

    def expanded(self) -> tuple[int | str, ...]:
        grown = (self.any_size(1, 3) if size == 1 else self.one(-1, self.size(size)) for size in self.shape)
        return (*self.one((), (self.any_size(1, 3),)), *grown)
