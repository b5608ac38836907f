"""What each view does to a shape and to an index. Scripts carry this file's text, so it imports no other."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

# A sum of products. Each is `(coefficient, *factors)`, and the factor `(dim, divisor, modulus)` is
# `index[dim] // divisor % modulus`. A modulus of 0 is left out.
Formula = Sequence[Sequence[Any]]


@dataclass(frozen=True)
class View:
    """`offset` gives the place in storage of the element at an index."""

    shape: list[Any]
    offset: Callable[[list[Any]], Any]

    def through(
        self, dim: int, sizes: list[Any], coordinates: Callable[..., list[Any]], old: int = 1
    ) -> "View":
        """The view with `sizes` in place of `old` dimensions, whose coordinates follow from the new ones."""
        if not 0 <= dim <= dim + old <= len(self.shape):
            raise IndexError(f"a tensor of {len(self.shape)} dimensions has no dimension {dim}")
        end = dim + len(sizes)
        return View(
            [*self.shape[:dim], *sizes, *self.shape[dim + old :]],
            lambda index: self.offset([*index[:dim], *coordinates(*index[dim:end]), *index[end:]]),
        )


class Views:
    """The views, on plain integers. A subclass replaces the arithmetic, which is the first five methods."""

    def require(self, condition: Any) -> None:
        if not condition:
            raise ValueError("the sizes do not allow this view")

    def quotient(self, a: Any, b: Any) -> Any:
        return a // b

    def remainder(self, a: Any, b: Any) -> Any:
        return a % b

    def loaded(self, example: int, size: Any) -> Any:
        return example

    def reshaping(self, old: list[Any], new: list[Any]) -> Callable[..., list[Any]]:
        def coordinates(*index: int) -> list[int]:
            flat = self.position(index, new)
            return [flat // math.prod(old[dim + 1 :]) % size for dim, size in enumerate(old)]

        return coordinates

    def position(self, index: Sequence[Any], shape: Sequence[Any]) -> Any:
        return sum(coordinate * math.prod(shape[dim + 1 :]) for dim, coordinate in enumerate(index))

    def compute(self, formula: Formula, index: Sequence[Any]) -> Any:
        def factor(dim: int, divisor: Any, modulus: Any) -> Any:
            quotient = self.quotient(index[dim], divisor)
            return quotient if modulus == 0 else self.remainder(quotient, modulus)

        return sum(scale * math.prod(factor(*each) for each in factors) for scale, *factors in formula)

    def tensor(self, shape: Sequence[Any]) -> View:
        return View(list(shape), lambda index: self.position(index, shape))

    def take(self, shape: Sequence[Any], formula: Formula) -> View:
        return View(list(shape), lambda index: self.compute(formula, index))

    def gather(self, view: View, dim: int, formula: Formula, divisor: Any) -> View:
        def offset(index: list[Any]) -> Any:
            chosen = self.remainder(self.quotient(self.compute(formula, index), divisor), size)
            return view.offset([*index[:dim], chosen, *index[dim + 1 :]])

        size = view.shape[dim]
        return View(view.shape, offset)

    def index(self, view: View, dim: int, sizes: Sequence[Any], formula: Formula, divisor: Any) -> View:
        """A table of positions, with dimensions of its own, takes the place of one dimension."""

        def chosen(*index: Any) -> list[Any]:
            return [self.remainder(self.quotient(self.compute(formula, index), divisor), view.shape[dim])]

        return view.through(dim, list(sizes), chosen)

    def reshape(self, view: View, dim: int, count: int, inner: Sequence[Any]) -> View:
        old = view.shape[dim : dim + count]
        new = [self.quotient(math.prod(old), math.prod(inner)), *inner]
        self.require(math.prod(new) >= math.prod(old))
        return view.through(dim, new, self.reshaping(old, new), count)

    def transpose(self, view: View, a: int, b: int) -> View:
        def swapped(items: list[Any]) -> list[Any]:
            return [items[{a: b, b: a}.get(dim, dim)] for dim in range(len(items))]

        self.require(max(a, b) < len(view.shape))
        return View(swapped(view.shape), lambda index: view.offset(swapped(index)))

    def slice(self, view: View, dim: int, start: int, dropped: int, step: int) -> View:
        length = view.shape[dim] - start - dropped
        self.require(length >= 1)
        return view.through(dim, [self.quotient(length + step - 1, step)], lambda i: [start + i * step])

    def flip(self, view: View, dim: int) -> View:
        size = view.shape[dim]
        return view.through(dim, [size], lambda i: [size - 1 - i])

    def roll(self, view: View, dim: int, shift: int) -> View:
        size = view.shape[dim]
        self.require(size >= shift)
        return view.through(dim, [size], lambda i: [self.remainder(i + size - shift, size)])

    def expand(self, view: View, dim: int, size: Any) -> View:
        return view.through(dim, [size], lambda _: [], old=0)

    def repeat(self, view: View, dim: int, times: Any) -> View:
        size = view.shape[dim]
        return view.through(dim, [size * times], lambda i: [self.remainder(i, size)])

    def interleave(self, view: View, dim: int, times: Any) -> View:
        return view.through(dim, [view.shape[dim] * times], lambda i: [self.quotient(i, times)])

    def unfold(self, view: View, dim: int, window: int, step: int) -> View:
        self.require(view.shape[dim] >= window)
        windows = self.quotient(view.shape[dim] - window, step) + 1
        return view.through(dim, [windows, window], lambda i, j: [i * step + j])

    def select(self, view: View, dim: int, example: int) -> View:
        """One position, which is loaded from a tensor at run time."""
        chosen = self.loaded(example, view.shape[dim])
        self.require(view.shape[dim] >= example + 1)
        return view.through(dim, [], lambda: [chosen])
