"""What each step of a tensor program takes. Wrong values make a good test; wrong types make none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from shapelab.tensors.dtypes import DType
from shapelab.tensors.layouts import MemoryFormat
from shapelab.tensors.metadata import TensorMeta

Accepts = Callable[[Any, Mapping[str, Any]], bool]
"""Whether an argument as written will do, given the values of the names before it."""

MAX_NUMBER = 2**15
# Most kernels for complex32 are missing, so eager PyTorch is no oracle for it.
DTYPES = tuple(dtype.value for dtype in DType if dtype is not DType.COMPLEX32)


def _literal(*types: type) -> Accepts:
    return lambda arg, _: type(arg) in types and (arg is None or abs(arg) <= MAX_NUMBER)


def _named(kind: type) -> Accepts:
    return lambda arg, values: isinstance(arg, str) and isinstance(values[arg], kind)


def _one_of(*choices: Accepts) -> Accepts:
    return lambda arg, values: any(accepts(arg, values) for accepts in choices)


def _tuple_of(accepts: Accepts, lengths: range | tuple[int, ...] = range(13)) -> Accepts:
    return lambda arg, values: (
        isinstance(arg, tuple) and len(arg) in lengths and all(accepts(item, values) for item in arg)
    )


_INT, _FLAG, _NONE = _literal(int), _literal(bool), _literal(type(None))
_TENSOR = _named(TensorMeta)
_SIZE = _one_of(_INT, _named(int))
_DIMS, _SHAPE = _tuple_of(_INT), _tuple_of(_SIZE)
_OPERAND = _one_of(_TENSOR, _SIZE, _literal(bool, float))
# In an index, three bounds are a slice and the empty tuple is an ellipsis.
_INDEX = _tuple_of(_one_of(_NONE, _SIZE, _tuple_of(_one_of(_NONE, _SIZE), (0, 3))))
_SPATIAL = _tuple_of(_INT, range(1, 4))


@dataclass(frozen=True)
class Signature:
    args: tuple[Accepts, ...]
    option: str | None = None
    """The op's last parameter, if that is text."""
    choices: tuple[str, ...] = ()


def _prims(names: str) -> list[str]:
    return [f"prims.{name}" for name in names.split()]


UNARY = _prims("neg abs relu floor ceil bitwise_not exp log sin cos sqrt tanh sigmoid")
BINARY = _prims("add sub mul div eq ne lt le gt ge bitwise_and bitwise_or bitwise_xor")
EXTREMA = _prims("maximum minimum")
REDUCTIONS = _prims("sum mean var amax amin any all")
RESHAPES = ["ops.view", "ops.reshape", "prims.reshape", "prims.resize", "ops.expand"]

OPS: dict[str, Signature] = {
    **dict.fromkeys([*UNARY, "prims.view_of"], Signature((_TENSOR,))),
    **dict.fromkeys(BINARY, Signature((_TENSOR, _OPERAND))),
    **dict.fromkeys([*EXTREMA, "ops.matmul"], Signature((_TENSOR, _TENSOR))),
    **dict.fromkeys(REDUCTIONS, Signature((_TENSOR, _DIMS, _FLAG))),
    **dict.fromkeys([*RESHAPES, "ops.pad"], Signature((_TENSOR, _SHAPE))),
    **dict.fromkeys([*_prims("transpose squeeze rev"), "ops.permute"], Signature((_TENSOR, _DIMS))),
    **dict.fromkeys(["prims.collapse_view", "ops.flatten"], Signature((_TENSOR, _INT, _INT))),
    "prims.where": Signature((_TENSOR, _TENSOR, _TENSOR)),
    "prims.broadcast_in_dim": Signature((_TENSOR, _SHAPE, _DIMS)),
    "prims.split_dim": Signature((_TENSOR, _INT, _SIZE)),
    "prims.slice": Signature((_TENSOR, _SHAPE, _SHAPE, _SHAPE)),
    "prims.slice_in_dim": Signature((_TENSOR, _SIZE, _SIZE, _SIZE, _INT)),
    "prims.concatenate": Signature((_tuple_of(_TENSOR), _INT)),
    "prims.clone": Signature((_TENSOR,), "memory_format", tuple(choice.value for choice in MemoryFormat)),
    "prims.convert_element_type": Signature((_TENSOR,), "dtype", DTYPES),
    "prims.device_put": Signature((_TENSOR,), "device", ("cpu", "meta")),
    "ops.unsqueeze": Signature((_TENSOR, _INT)),
    "ops.narrow": Signature((_TENSOR, _INT, _SIZE, _SIZE)),
    "ops.getitem": Signature((_TENSOR, _INDEX)),
    "ops.split": Signature((_TENSOR, _one_of(_SIZE, _SHAPE), _INT)),
    "ops.chunk": Signature((_TENSOR, _INT, _INT)),
    "ops.convolution": Signature((_TENSOR, _TENSOR, _one_of(_NONE, _TENSOR), _INT, _INT, _INT, _INT)),
    "ops.max_pool": Signature((_TENSOR, _SPATIAL, _INT, _INT, _INT, _FLAG)),
    "ops.avg_pool": Signature((_TENSOR, _SPATIAL, _INT, _INT, _FLAG)),
}

PLUMBING: dict[str, Signature] = {
    **dict.fromkeys(["add", "sub", "mul", "floor_div"], Signature((_SIZE, _SIZE))),
    "size": Signature((_TENSOR, _INT)),
    "piece": Signature((_named(tuple), _INT)),
    "tensor": Signature((_SHAPE, _DIMS, _DIMS, _SIZE), "dtype", DTYPES),
}
"""Steps that call no op. A `tensor` takes a shape, each dimension's depth and spacing, and an offset."""
