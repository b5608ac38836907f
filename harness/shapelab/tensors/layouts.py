"""Memory formats, and predicates on sizes and strides.

A predicate never branches on a symbolic value. It returns one truth value, and the caller decides whether
that is worth a guard.
"""

import enum
import itertools
from collections.abc import Iterator, Sequence

from shapelab.tensors.arithmetic import Size, Truth, at_most, differ, equal, every, less, maximum, some
from shapelab.tensors.errors import TensorError, require

Sizes = Sequence[Size]


class MemoryFormat(enum.StrEnum):
    """The value is the format's name in PyTorch, and ops accept either."""

    PRESERVE = "preserve_format"
    CONTIGUOUS = "contiguous_format"
    CHANNELS_LAST = "channels_last"
    CHANNELS_LAST_3D = "channels_last_3d"

    @classmethod
    def _missing_(cls, value: object) -> "MemoryFormat":
        raise TensorError(f"{value!r} is not a memory format; choose from {', '.join(cls)}")

    def order(self, rank: int) -> tuple[int, ...] | None:
        """The dimensions from innermost to outermost, or None if the format gives this rank no order."""
        if self is MemoryFormat.CONTIGUOUS:
            return tuple(reversed(range(rank)))
        return (1, *range(rank - 1, 1, -1), 0) if CHANNELS_LAST_BY_RANK.get(rank) is self else None


CHANNELS_LAST_BY_RANK = {4: MemoryFormat.CHANNELS_LAST, 5: MemoryFormat.CHANNELS_LAST_3D}


def dense_strides(shape: Sizes, order: Sequence[int]) -> tuple[Size, ...]:
    """Strides that pack the dimensions in `order`, innermost first."""
    strides: list[Size] = [1] * len(shape)
    for inner, outer in itertools.pairwise(order):
        strides[outer] = strides[inner] * shape[inner]
    return tuple(strides)


def strides_for(shape: Sizes, memory_format: MemoryFormat = MemoryFormat.CONTIGUOUS) -> tuple[Size, ...]:
    """The strides of a new tensor."""
    order = memory_format.order(len(shape))
    require(order is not None, "a new tensor of rank {} cannot have the format {}", len(shape), memory_format)
    if memory_format is MemoryFormat.CONTIGUOUS:
        # Only in this format does PyTorch step over an empty dimension as if it had one element.
        shape = [*shape[:1], *(maximum(size, 1) for size in shape[1:])]
    return dense_strides(shape, order or ())


def is_empty(shape: Sizes) -> Truth:
    return some(equal(size, 0) for size in shape)


def is_contiguous(shape: Sizes, strides: Sizes, memory_format: MemoryFormat) -> Truth:
    """Whether the elements are packed in the format's order. The stride of a size-1 dimension is free."""
    order = memory_format.order(len(shape))
    if order is None:
        return False
    packed = every(
        some((equal(stride, expected), equal(size, 1)))
        for size, stride, expected in zip(shape, strides, dense_strides(shape, order), strict=True)
    )
    if packed is True or memory_format is not MemoryFormat.CONTIGUOUS:
        return packed
    return some((packed, is_empty(shape)))


def has_strides_like(shape: Sizes, strides: Sizes, memory_format: MemoryFormat) -> Truth:
    """Whether the strides rise in a channels-last order, gaps allowed. An ambiguous layout does not."""
    order = memory_format.order(len(shape))
    require(memory_format in CHANNELS_LAST_BY_RANK.values(), "{} is not channels-last", memory_format)
    return order is not None and every(_rises_in_order(shape, strides, order))


def _rises_in_order(shape: Sizes, strides: Sizes, order: Sequence[int]) -> Iterator[Truth]:
    for inner, outer in itertools.pairwise(order):
        yield at_most(strides[inner] * shape[inner], strides[outer])
    channel, height = order[0], order[-2]
    yield differ(strides[channel], 0)
    # Otherwise every dimension but the batch has size 1, which could be either layout.
    yield differ(strides[height] * shape[height], strides[channel])
    yield from (differ(size, 0) for size in shape)


def is_non_overlapping_and_dense(shape: Sizes, strides: Sizes) -> Truth:
    """Whether some permutation of the dimensions is contiguous.

    Sorting the strides would guard on their order. Instead: among the dimensions that move, strides are
    distinct, and each is 1 or the extent of another. That forces them into a single chain.
    """
    dims = range(len(shape))
    still = [less(size, 2) for size in shape]

    def follows(dim: int, other: int) -> Truth:
        return every((equal(strides[dim], strides[other] * shape[other]), at_most(2, shape[other])))

    def is_linked(dim: int) -> Truth:
        links = (follows(dim, other) for other in dims if other != dim)
        return some(itertools.chain((still[dim], equal(strides[dim], 1)), links))

    distinct = (
        some((still[a], still[b], differ(strides[a], strides[b]))) for a, b in itertools.combinations(dims, 2)
    )
    chained = every(itertools.chain(map(is_linked, dims), distinct))
    return chained if chained is True else some((chained, is_empty(shape)))
