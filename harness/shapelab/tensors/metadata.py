"""What is known of a tensor without its elements."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from shapelab.tensors import layouts, sizes
from shapelab.tensors.arithmetic import Size, Truth
from shapelab.tensors.dtypes import DType
from shapelab.tensors.errors import existing_dim, require
from shapelab.tensors.layouts import MemoryFormat, Sizes
from shapelab.tensors.operations import OPERATIONS

_DEVICE = re.compile(r"[a-z]+(:(0|[1-9][0-9]*))?")


def _operator(name: str, *, reflected: bool = False) -> Callable[..., "TensorMeta"]:
    def method(*operands: Any) -> "TensorMeta":
        result: TensorMeta = OPERATIONS[name](*(reversed(operands) if reflected else operands))
        return result

    return method


@dataclass(frozen=True, eq=False)
class TensorMeta:
    """Sizes, strides and offset are counted in elements, and each is an int or a SymInt.

    Build one with `empty` or `strided`, which check their arguments. Two are equal only if they are the same
    object, since comparing symbolic sizes would add guards.
    """

    shape: tuple[Size, ...]
    strides: tuple[Size, ...]
    offset: Size = 0
    dtype: DType = DType.FLOAT32
    device: str = "cpu"
    storage: object = field(default_factory=object)
    """A token that views of one storage share."""

    @property
    def rank(self) -> int:
        return len(self.shape)

    def size(self, dim: int) -> Size:
        return self.shape[existing_dim(dim, self.rank)]

    def numel(self) -> Size:
        return sizes.product(self.shape)

    def is_empty(self) -> Truth:
        return layouts.is_empty(self.shape)

    def is_contiguous(self, memory_format: str = MemoryFormat.CONTIGUOUS) -> Truth:
        return layouts.is_contiguous(self.shape, self.strides, MemoryFormat(memory_format))

    def has_strides_like(self, memory_format: str) -> Truth:
        return layouts.has_strides_like(self.shape, self.strides, MemoryFormat(memory_format))

    def is_non_overlapping_and_dense(self) -> Truth:
        return layouts.is_non_overlapping_and_dense(self.shape, self.strides)

    def restrided(self, shape: Sizes, strides: Sizes, offset: Size | None = None) -> "TensorMeta":
        """Another view of the same storage."""
        start = self.offset if offset is None else offset
        return TensorMeta(tuple(shape), tuple(strides), start, self.dtype, self.device, self.storage)

    def new(self, shape: Sizes, memory_format: MemoryFormat = MemoryFormat.CONTIGUOUS) -> "TensorMeta":
        """A newly allocated tensor with this one's dtype and device."""
        return TensorMeta(tuple(shape), layouts.strides_for(shape, memory_format), 0, self.dtype, self.device)

    def map(self, convert: Callable[[Size], Size]) -> "TensorMeta":
        """The same tensor with `convert` applied to every size, every stride and the offset."""
        shape, strides = ([convert(value) for value in values] for values in (self.shape, self.strides))
        return self.restrided(shape, strides, convert(self.offset))

    def __repr__(self) -> str:
        return f"strided({self.shape}, {self.strides}, {self.offset}, '{self.dtype}', {self.device!r})"

    __getitem__ = _operator("ops.getitem")
    __matmul__ = _operator("ops.matmul")
    __neg__ = _operator("prims.neg")
    __add__, __radd__ = _operator("prims.add"), _operator("prims.add", reflected=True)
    __sub__, __rsub__ = _operator("prims.sub"), _operator("prims.sub", reflected=True)
    __mul__, __rmul__ = _operator("prims.mul"), _operator("prims.mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("prims.div"), _operator("prims.div", reflected=True)
    # Without this Python would iterate through __getitem__, until the index is refused.
    __iter__ = None


def require_shape(shape: Sizes) -> None:
    for size in shape:
        require(not isinstance(size, float | str), "the size {!r} is not an integer", size)
        require(size >= 0, "the shape {} has a negative size", tuple(shape))


def require_device(device: str) -> None:
    require(_DEVICE.fullmatch(device), "{!r} is not a device such as 'cpu' or 'cuda:0'", device)


def common_device(*tensors: TensorMeta) -> str:
    devices = sorted({tensor.device for tensor in tensors})
    require(len(devices) == 1, "the tensors are on different devices: {}", " and ".join(devices))
    return devices[0]


def strided(
    shape: Sizes, strides: Sizes, offset: Size = 0, dtype: str = DType.FLOAT32, device: str = "cpu"
) -> TensorMeta:
    """A tensor with the given layout."""
    require_shape(shape)
    require_device(device)
    require(len(shape) == len(strides), "{} sizes but {} strides", len(shape), len(strides))
    require(all(stride >= 0 for stride in strides), "a stride in {} is negative", tuple(strides))
    require(offset >= 0, "the offset {} is negative", offset)
    return TensorMeta(tuple(shape), tuple(strides), offset, DType(dtype), device)


def empty(
    shape: Sizes,
    dtype: str = DType.FLOAT32,
    device: str = "cpu",
    memory_format: str = MemoryFormat.CONTIGUOUS,
) -> TensorMeta:
    """A newly allocated tensor."""
    require_shape(shape)
    require_device(device)
    strides = layouts.strides_for(shape, MemoryFormat(memory_format))
    return TensorMeta(tuple(shape), strides, 0, DType(dtype), device)
