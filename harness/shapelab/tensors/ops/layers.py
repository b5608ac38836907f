"""Matrix products, convolution and pooling."""

from collections.abc import Sequence

from shapelab.tensors.arithmetic import Size
from shapelab.tensors.dtypes import NUMERIC, REAL, require_kind
from shapelab.tensors.errors import DTypeError, require
from shapelab.tensors.layouts import MemoryFormat, Sizes
from shapelab.tensors.metadata import TensorMeta, common_device
from shapelab.tensors.operations import operation
from shapelab.tensors.ops.reshaping import unsqueeze
from shapelab.tensors.output_strides import suggested_format
from shapelab.tensors.prims.elementwise import broadcast_shapes
from shapelab.tensors.prims.views import squeeze
from shapelab.tensors.sizes import Window

PerDimension = Size | Sizes
"""One value for every spatial dimension, or a value for each."""


def _require_alike(a: TensorMeta, b: TensorMeta) -> None:
    common_device(a, b)
    require_kind(a.dtype, NUMERIC)
    if a.dtype != b.dtype:
        raise DTypeError(f"the dtypes {a.dtype} and {b.dtype} differ")


@operation("ops.matmul")
def matmul(a: TensorMeta, b: TensorMeta) -> TensorMeta:
    """`a @ b`, for vectors, matrices and batches of matrices that broadcast."""
    require(a.rank and b.rank, "a 0-d tensor is not a vector or a matrix")
    _require_alike(a, b)
    require(a.shape[-1] == b.shape[-2:][0], "shapes {} and {} cannot be multiplied", a.shape, b.shape)
    columns = b.shape[-1:] if b.rank > 1 else ()
    return a.new((*broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *columns))


def _windows(a: TensorMeta, kernel: Sizes, *settings: PerDimension, ceil_mode: bool = False) -> list[Window]:
    count = len(kernel)
    require(1 <= count <= 3, "a kernel has 1 to 3 spatial dimensions, not {}", count)
    require(a.rank - count in (1, 2), "a {}-d kernel needs rank {} or {}", count, count + 1, count + 2)
    columns = [setting if isinstance(setting, Sequence) else [setting] * count for setting in settings]
    require(all(len(column) == count for column in columns), "a setting needs one value or {}", count)
    return [Window(*row, ceil_mode) for row in zip(kernel, *columns, strict=True)]  # type: ignore[call-arg]


def _output_sizes(a: TensorMeta, windows: Sequence[Window]) -> list[Size]:
    result = []
    for size, window in zip(a.shape[-len(windows) :], windows, strict=True):
        require(
            window.is_valid(),
            "kernel, stride and dilation must be positive, padding not negative: {}",
            window,
        )
        require(window.fits(size), "size {} is too small for {}", size, window)
        result.append(window.output_size(size))
    return result


@operation("ops.convolution")
def convolution(
    a: TensorMeta,
    weight: TensorMeta,
    bias: TensorMeta | None = None,
    stride: PerDimension = 1,
    padding: PerDimension = 0,
    dilation: PerDimension = 1,
    groups: int = 1,
) -> TensorMeta:
    """A convolution in 1 to 3 dimensions, batched or not. `weight` is (out, in / groups, *kernel)."""
    windows = _windows(a, weight.shape[2:], stride, padding, dilation)
    _require_alike(a, weight)
    *batch, channels = a.shape[: -len(windows)]
    filters = weight.shape[0]
    require(groups > 0, "the number of groups, {}, is not positive", groups)
    require(filters > 0 and filters % groups == 0, "{} filters do not make {} groups", filters, groups)
    expected = weight.shape[1] * groups
    require(channels == expected, "the input has {} channels, but the weight wants {}", channels, expected)
    if bias is not None:
        _require_alike(a, bias)
        require(bias.rank == 1 and bias.shape[0] == filters, "the bias {} is not ({},)", bias.shape, filters)
    spatial = _output_sizes(a, windows)
    if a.is_empty():
        require(any(size == 0 for size in (*batch, channels)), "a spatial size of {} is 0", a.shape)
        # PyTorch gives an input with no channels a result with none.
        return a.new((*batch, 0 if channels == 0 else filters, *spatial))
    layout = suggested_format(a) if batch else MemoryFormat.CONTIGUOUS
    if batch and layout is MemoryFormat.CONTIGUOUS:
        layout = suggested_format(weight)
    return a.new((*batch, filters, *spatial), layout)


def _pool(a: TensorMeta, windows: Sequence[Window]) -> TensorMeta:
    count = len(windows)
    require_kind(a.dtype, REAL)
    require(all(size != 0 for size in a.shape[-count - 1 :]), "only the batch of {} may be empty", a.shape)
    shape = (*a.shape[:-count], *_output_sizes(a, windows))
    for window in windows:
        require(window.can_pool(), "the padding is more than half the kernel in {}", window)
    batched = a.rank == count + 2
    return a.new(shape, suggested_format(a) if batched else MemoryFormat.CONTIGUOUS)


@operation("ops.max_pool")
def max_pool(
    a: TensorMeta,
    kernel: Sizes,
    stride: PerDimension | None = None,
    padding: PerDimension = 0,
    dilation: PerDimension = 1,
    ceil_mode: bool = False,
) -> TensorMeta:
    """Max pooling over the last `len(kernel)` dimensions. The stride defaults to the kernel."""
    stride = kernel if stride is None else stride
    windows = _windows(a, kernel, stride, padding, dilation, ceil_mode=ceil_mode)
    if len(windows) == 3 and a.rank == 4:
        ambiguous = a.has_strides_like(MemoryFormat.CHANNELS_LAST)
        require(not ambiguous, "an unbatched volume cannot have channels-last strides: {}", a)
        if not a.is_contiguous() and unsqueeze(a, 0).is_contiguous(MemoryFormat.CHANNELS_LAST_3D):
            return squeeze(a.new((1, *_pool(a, windows).shape), MemoryFormat.CHANNELS_LAST_3D), [0])
    return _pool(a, windows)


@operation("ops.avg_pool")
def avg_pool(
    a: TensorMeta,
    kernel: Sizes,
    stride: PerDimension | None = None,
    padding: PerDimension = 0,
    ceil_mode: bool = False,
) -> TensorMeta:
    """Average pooling, like `max_pool` without dilation."""
    stride = kernel if stride is None else stride
    windows = _windows(a, kernel, stride, padding, 1, ceil_mode=ceil_mode)
    if len(windows) == 1:
        # PyTorch pools a row as an image of height 1, and so takes the layout from that.
        return squeeze(_pool(unsqueeze(a, -2), [Window(1), *windows]), [-2])
    if len(windows) == 3:
        covered = all(size >= length for size, length in zip(a.shape[-3:], kernel, strict=True))
        require(covered, "the shape {} is smaller than the kernel {}", a.shape, tuple(kernel))
        return a.new(_pool(a, windows).shape)
    return _pool(a, windows)
