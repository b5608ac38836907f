"""How a new tensor inherits its layout from the operands, as in eager PyTorch.

The answer depends on the order of the operands' strides, so on symbolic tensors these functions may guard.
"""

from collections.abc import Sequence

from shapelab.tensors.arithmetic import Size, maximum
from shapelab.tensors.layouts import CHANNELS_LAST_BY_RANK, MemoryFormat, Sizes, dense_strides, strides_for
from shapelab.tensors.metadata import TensorMeta


def same_sizes(a: Sizes, b: Sizes) -> bool:
    return len(a) == len(b) and all(x is y or x == y for x, y in zip(a, b, strict=True))


def suggested_format(*tensors: TensorMeta) -> MemoryFormat:
    """Channels-last if all the tensors have strides like it, and otherwise contiguous."""
    channels_last = CHANNELS_LAST_BY_RANK.get(tensors[0].rank)
    if channels_last and all(tensor.has_strides_like(channels_last) for tensor in tensors):
        return channels_last
    return MemoryFormat.CONTIGUOUS


def preserved_strides(a: TensorMeta) -> tuple[Size, ...]:
    """The strides of a copy: the same if `a` is dense, and otherwise dense in the same order."""
    if a.is_contiguous() or a.is_non_overlapping_and_dense():
        return a.strides
    return dense_strides([maximum(size, 1) for size in a.shape], _order(a.shape, [a.strides]))


def elementwise_strides(shape: Sizes, operands: Sequence[TensorMeta]) -> tuple[Size, ...]:
    """The strides of a result of `shape`, to which every operand broadcasts."""
    if len(shape) < 2:
        return strides_for(shape)
    if all(same_sizes(operand.shape, shape) for operand in operands):
        for memory_format in (MemoryFormat.CONTIGUOUS, MemoryFormat.CHANNELS_LAST):
            if all(operand.is_contiguous(memory_format) for operand in operands):
                return strides_for(shape, memory_format)
        first, *others = operands
        if all(same_sizes(first.strides, b.strides) for b in others) and first.is_non_overlapping_and_dense():
            return first.strides
    order = _order(shape, [_broadcast_strides(operand, shape) for operand in operands if operand.rank])
    return strides_for(shape) if order == sorted(order, reverse=True) else dense_strides(shape, order)


def _broadcast_strides(a: TensorMeta, shape: Sizes) -> list[Size]:
    added = len(shape) - a.rank
    aligned = zip(a.shape, a.strides, shape[added:], strict=True)
    return [0] * added + [0 if size == 1 and target != 1 else stride for size, stride, target in aligned]


def _order(shape: Sizes, all_strides: Sequence[Sizes]) -> list[int]:
    """The dimensions, innermost first. The comparison is not transitive, so the sort must be this one."""
    order = list(reversed(range(len(shape))))
    for moving in range(1, len(order)):
        for earlier in reversed(range(moving)):
            outside = _lies_outside(order[earlier], order[moving], shape, all_strides)
            if outside:
                order[earlier], order[moving] = order[moving], order[earlier]
                moving = earlier
            elif outside is not None:
                break
    return order


def _lies_outside(dim: int, other: int, shape: Sizes, all_strides: Sequence[Sizes]) -> bool | None:
    """The view of the first operand that has one. A stride of 0 says nothing."""
    for strides in all_strides:
        if strides[dim] == 0 or strides[other] == 0:
            continue
        if strides[dim] < strides[other]:
            return False
        if strides[dim] > strides[other] or shape[dim] > shape[other]:
            return True
    return None
