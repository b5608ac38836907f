"""Reductions. The result is contiguous, whatever the operand's layout."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from shapelab.tensors.dtypes import ORDERED, DType, Kind, require_kind
from shapelab.tensors.errors import require, wrap_dims
from shapelab.tensors.metadata import TensorMeta
from shapelab.tensors.operations import operation

Dims = Sequence[int] | int | None


class Reduction(Protocol):
    def __call__(self, a: TensorMeta, dims: Dims = None, keepdim: bool = False) -> TensorMeta: ...


def _reduction(
    name: str,
    result_dtype: Callable[[DType], DType] = lambda dtype: dtype,
    kinds: Collection[Kind] = tuple(Kind),
    *,
    has_identity: bool = True,
    no_dims_means_all: bool = True,
) -> Reduction:
    @operation(f"prims.{name}")
    def reduce(a: TensorMeta, dims: Dims = None, keepdim: bool = False) -> TensorMeta:
        """Reduce over `dims`, or over every dimension if that is None."""
        require_kind(a.dtype, kinds)
        listed = [dims] if isinstance(dims, int) else dims
        if listed is None or (not listed and no_dims_means_all):
            listed = range(a.rank)
        reduced = wrap_dims(listed, a.rank)
        shape = []
        for dim, size in enumerate(a.shape):
            if dim not in reduced:
                shape.append(size)
                continue
            require(has_identity or size != 0, "dimension {} is empty, and {} has no identity", dim, name)
            if keepdim:
                shape.append(1)
        return dataclasses.replace(a.new(shape), dtype=result_dtype(a.dtype))

    return reduce


def _accumulated(dtype: DType) -> DType:
    return DType.INT64 if dtype.kind < Kind.FLOAT else dtype


def _truth(dtype: DType) -> DType:
    # PyTorch keeps uint8, which once served as its bool.
    return dtype if dtype is DType.UINT8 else DType.BOOL


sum = _reduction("sum", _accumulated)
mean = _reduction("mean", kinds=(Kind.FLOAT, Kind.COMPLEX))
var = _reduction("var", lambda dtype: dtype.real, kinds=(Kind.FLOAT, Kind.COMPLEX))
amax = _reduction("amax", kinds=ORDERED, has_identity=False)
amin = _reduction("amin", kinds=ORDERED, has_identity=False)
any = _reduction("any", _truth, no_dims_means_all=False)
all = _reduction("all", _truth, no_dims_means_all=False)
