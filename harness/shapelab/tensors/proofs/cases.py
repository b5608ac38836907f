"""Every way to call each view op at a rank, with unknowns wherever an argument is a size."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Call = tuple[str, tuple[Any, ...]]


@dataclass(frozen=True)
class Free:
    """An argument that may be any integer from `low` up."""

    name: str
    low: int | None = None

    def __repr__(self) -> str:
        return self.name


def _several(name: str, count: int, low: int | None = None) -> tuple[Free, ...]:
    return tuple(Free(f"{name}{number}", low) for number in range(count))


def calls(rank: int, max_rank: int) -> Iterator[Call]:
    """Each op with its arguments after the operand. A new shape has at most `max_rank` sizes."""
    yield from _rearranging(rank)
    for dim in range(rank):
        yield from _along(dim)
    for new_rank in range(max_rank + 1):
        yield from _to_shape(rank, new_rank)


def _rearranging(rank: int) -> Iterator[Call]:
    dims = range(rank)
    yield "prims.view_of", ()
    yield "prims.slice", (_several("start", rank), _several("stop", rank), _several("step", rank))
    yield "ops.getitem", ((..., None),)
    for permutation in itertools.permutations(dims):
        yield from ((op, (permutation,)) for op in ("prims.transpose", "ops.permute"))
    for count in range(rank + 1):
        yield from (("prims.squeeze", (chosen,)) for chosen in itertools.combinations(dims, count))
        yield "ops.unsqueeze", (count,)
    for span in itertools.combinations_with_replacement(dims or [0], 2):
        yield from ((op, span) for op in ("prims.collapse_view", "ops.flatten"))


def _along(dim: int) -> Iterator[Call]:
    start, stop, step, length = map(Free, ("start", "stop", "step", "length"))
    yield "prims.split_dim", (dim, length)
    yield "prims.slice_in_dim", (start, stop, step, dim)
    yield "ops.narrow", (dim, start, length)
    yield "ops.chunk", (Free("chunks"), dim)
    for lengths in (length, _several("length", 3)):
        yield "ops.split", (lengths, dim)
    slices = itertools.starmap(slice, itertools.product((None, start), (None, stop), (None, step)))
    for entry in (None, Free("at"), *slices):
        yield "ops.getitem", ((*[slice(None)] * dim, entry),)


def _to_shape(rank: int, new_rank: int) -> Iterator[Call]:
    for dims in itertools.combinations(range(new_rank), rank):
        yield "prims.broadcast_in_dim", (_several("new", new_rank), dims)
    if new_rank >= rank:
        yield "ops.expand", (_several("new", new_rank),)
    for op in ("ops.view", "ops.reshape"):
        shape = _several("new", new_rank, low=0)
        yield op, (shape,)
        # A -1 is worked out from the count of elements alone, and a vector has every count.
        for dim in range(new_rank if rank == 1 else 0):
            yield op, ((*shape[:dim], -1, *shape[dim + 1 :]),)
