"""Convolution, pooling and resampling, in one to three spatial dimensions, batched or not."""

from collections.abc import Sequence
from typing import Any

from shapelab.gradual import strides
from shapelab.gradual.needs import Needs
from shapelab.gradual.rules.scalars import scalar
from shapelab.gradual.rules.table import rule
from shapelab.gradual.values import PACKED, Layout, Shape, Tensor
from shapelab.tensors import sizes
from shapelab.tensors.arithmetic import Size, at_most, choose, equal, every, less, maximum, some
from shapelab.tensors.layouts import is_empty
from shapelab.tensors.sizes import Window

_SPATIAL_RANKS = {"linear": (1,), "bilinear": (2,), "bicubic": (2,), "trilinear": (3,)}


def _parts(need: Needs, x: Tensor, count: int) -> tuple[Shape, Size, Shape]:
    """The batch, if there is one, the channels, and the spatial sizes."""
    need(x.rank - count in (1, 2), "expects {} or {} dimensions, but gets {}", count + 1, count + 2, x)
    return x.shape[: -count - 1], x.shape[-count - 1], x.shape[-count:]


def _each(need: Needs, setting: Any, count: int) -> tuple[Any, ...]:
    values = setting if isinstance(setting, tuple) else (setting,)
    need(len(values) in (1, count), "expects one value or {}, but gets {}", count, values)
    return values * (count // len(values))


def _windows(need: Needs, count: int, *settings: Any, ceil_mode: bool = False) -> list[Window]:
    kernel, stride, padding, dilation = (need.sizes(_each(need, setting, count)) for setting in settings)
    windows = [Window(*row, ceil_mode) for row in zip(kernel, stride, padding, dilation, strict=True)]
    need(every(window.is_valid() for window in windows), "the kernel, stride or padding is out of range")
    return windows


def _slid(need: Needs, x: Tensor, windows: Sequence[Window]) -> Shape:
    spatial = x.shape[-len(windows) :]
    shape = need.sizes([window.output_size(size) for size, window in zip(spatial, windows, strict=True)])
    need(
        every(less(0, size) for size in shape),
        "{} is smaller than the kernel {}",
        x,
        [w.reach for w in windows],
    )
    return shape


def _require_filled(need: Needs, x: Tensor, count: int) -> None:
    need(every(less(0, size) for size in x.shape[-count:]), "{} has an empty dimension", x)


def _convolved(
    need: Needs, x: Tensor, weight: Tensor, bias: Any, wanted: Size, filters: Size, spatial: Shape
) -> Tensor:
    batch, channels, before = _parts(need, x, len(spatial))
    need.same(channels, wanted, "expects {} channels, but gets {}", wanted, x)
    need(less(0, filters), "the weight {} has no filters", weight)
    need(
        some((is_empty((*batch, channels)), every(less(0, size) for size in before))),
        "{} is an empty image",
        x,
    )
    if bias is not None:
        need.same_shape(bias.shape, (filters,), "the bias {} does not suit {} filters", bias, filters)
    shape = (*batch, choose(equal(wanted, 0), 0, filters), *spatial)
    if weight.strides is not PACKED:
        return Tensor(shape, Layout.UNKNOWN)
    layouts = {1: PACKED, 2: strides.like_image(need, shape, x), 3: strides.packed_if_all_are(x)}
    return Tensor(shape, layouts[len(spatial)])


def convolution(
    need: Needs,
    input: Tensor,
    weight: Tensor,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: Any = 1,
    *,
    count: int,
) -> Tensor:
    spatial = _parts(need, input, count)[2]
    need(weight.rank == count + 2, "the weight {} does not have {} dimensions", weight, count + 2)
    need(less(0, need.size(groups)), "the number of groups is not positive")
    need(equal(weight.shape[0] % groups, 0), "the weight {} does not make {} groups", weight, groups)
    windows = _windows(
        need, count, weight.shape[2:], stride, 0 if isinstance(padding, str) else padding, dilation
    )
    if padding == "same":
        need(every(equal(window.stride, 1) for window in windows), "padding 'same' needs a stride of 1")
        _require_filled(need, input, count)
    else:
        spatial = _slid(need, input, windows)
    return _convolved(need, input, weight, bias, weight.shape[1] * groups, weight.shape[0], spatial)


def transposed_convolution(
    need: Needs,
    input: Tensor,
    weight: Tensor,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: Any = 1,
    dilation: Any = 1,
    *,
    count: int,
) -> Tensor:
    before = _parts(need, input, count)[2]
    need(weight.rank == count + 2, "the weight {} does not have {} dimensions", weight, count + 2)
    windows = _windows(need, count, weight.shape[2:], stride, padding, dilation)
    spatial = []
    for size, window, extra in zip(
        before, windows, need.sizes(_each(need, output_padding, count)), strict=True
    ):
        fits = at_most(0, extra), less(extra, maximum(window.stride, window.dilation))
        need(every(fits), "the output padding {} is not below the stride or the dilation", extra)
        spatial.append((size - 1) * window.stride - 2 * window.padding + window.reach + extra)
        need(less(0, spatial[-1]), "the padding leaves nothing of {}", input)
    return _convolved(need, input, weight, bias, weight.shape[0], weight.shape[1] * groups, tuple(spatial))


def max_pool(
    need: Needs,
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    count: int,
) -> Any:
    batch, channels, _ = _parts(need, input, count)
    _require_filled(need, input, count + 1)
    steps = kernel_size if stride in (None, ()) else stride
    windows = _windows(need, count, kernel_size, steps, padding, dilation, ceil_mode=ceil_mode)
    need(every(window.can_pool() for window in windows), "the padding is more than half the kernel")
    shape = (*batch, channels, *_slid(need, input, windows))
    result = Tensor(
        shape, strides.like_image(need, shape, input) if count == 2 else strides.packed_if_all_are(input)
    )
    return (result, result) if return_indices else result


def average_pool(
    need: Needs,
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    *_: Any,
    count: int,
    **__: Any,
) -> Any:
    result = max_pool(need, input, kernel_size, stride, padding, 1, ceil_mode, count=count)
    if count == 3:
        covered = every(map(at_most, _each(need, kernel_size, 3), input.shape[-3:]))
        need(covered, "{} is smaller than the kernel {}", input, kernel_size)
    return result


def adaptive_pool(
    need: Needs,
    input: Tensor,
    output_size: Any,
    return_indices: bool = False,
    *,
    count: int,
    is_mean: bool = False,
) -> Any:
    wanted = _each(need, output_size, count)
    # An average to one pixel is a mean over the last dimensions, at any rank.
    if is_mean and count > 1 and wanted == (1,) * count and not isinstance(output_size, tuple):
        need(input.rank >= count, "{} has too few dimensions", input)
    elif is_mean and count > 1 and wanted == (1,) * count:
        need(input.rank > count, "{} has too few dimensions", input)
    else:
        _parts(need, input, count)
        _require_filled(need, input, count + (not is_mean))
    pairs = zip(input.shape[-count:], wanted, strict=True)
    spatial = need.sizes([size if new is None else new for size, new in pairs])
    need(every(at_most(0, size) for size in spatial), "the size {} is negative", spatial)
    result = Tensor(input.shape[:-count] + spatial, strides.packed_if_all_are(input))
    return (result, result) if return_indices else result


for _count in (1, 2, 3):
    rule(f"conv{_count}d", count=_count)(convolution)
    rule(f"conv_transpose{_count}d", count=_count)(transposed_convolution)
    rule(f"max_pool{_count}d max_pool{_count}d_with_indices", count=_count)(max_pool)
    rule(f"avg_pool{_count}d", count=_count)(average_pool)
    rule(f"adaptive_avg_pool{_count}d", count=_count, is_mean=True)(adaptive_pool)
    rule(f"adaptive_max_pool{_count}d adaptive_max_pool{_count}d_with_indices", count=_count)(adaptive_pool)


@rule("interpolate")
def interpolate(
    need: Needs, input: Tensor, size: Any = None, scale_factor: Any = None, mode: str = "nearest", **_: Any
) -> Tensor:
    count = input.rank - 2
    need(count in _SPATIAL_RANKS.get(mode, (1, 2, 3)), "the mode {} does not suit {}", mode, input)
    _require_filled(need, input, count + 1)
    given = scale_factor if size is None else size
    need(not isinstance(given, tuple) or len(given) == count, "{} does not suit {}", given, input)
    spatial = _each(need, given, count)
    if size is None:
        factors = [int(f) if isinstance(f, float) and f.is_integer() else f for f in spatial]
        scaled = (
            scalar(need, "mul", old, factor) for old, factor in zip(input.shape[2:], factors, strict=True)
        )
        spatial = tuple(scalar(need, "floor", value) for value in scaled)
    need(every(less(0, size) for size in need.sizes(spatial)), "{} would be resized to nothing", input)
    return Tensor(input.shape[:2] + spatial, strides.packed_if_all_are(input))


@rule("pixel_shuffle")
def pixel_shuffle(need: Needs, input: Tensor, upscale_factor: int) -> Tensor:
    need(input.rank >= 3, "{} is not an image", input)
    *batch, channels, height, width = input.shape
    need(
        equal(channels % upscale_factor**2, 0),
        "the channels of {} do not divide by {}",
        input,
        upscale_factor**2,
    )
    shape = (*batch, channels // upscale_factor**2, height * upscale_factor, width * upscale_factor)
    return Tensor(shape, strides.packed_if_all_are(input))


@rule("pixel_unshuffle")
def pixel_unshuffle(need: Needs, input: Tensor, downscale_factor: int) -> Tensor:
    need(input.rank >= 3, "{} is not an image", input)
    *batch, channels, height, width = input.shape
    divides = every(equal(size % downscale_factor, 0) for size in (height, width))
    need(divides, "the image {} does not divide by {}", input, downscale_factor)
    shape = (*batch, channels * downscale_factor**2, height // downscale_factor, width // downscale_factor)
    return Tensor(shape, strides.packed_if_all_are(input))


@rule("im2col")
def patches(
    need: Needs, input: Tensor, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Tensor:
    """`torch.nn.functional.unfold`."""
    batch, channels, _ = _parts(need, input, 2)
    _require_filled(need, input, 3)
    windows = _windows(need, 2, kernel_size, stride, padding, dilation)
    return Tensor(
        (
            *batch,
            channels * sizes.product(w.kernel for w in windows),
            sizes.product(_slid(need, input, windows)),
        )
    )


@rule("grid_sample")
def grid_sample(need: Needs, input: Tensor, grid: Tensor, **_: Any) -> Tensor:
    message = "the grid {} does not suit {}"
    need(input.rank == grid.rank and input.rank in (4, 5), message, grid, input)
    need.same_shape((grid.shape[0], grid.shape[-1]), (input.shape[0], input.rank - 2), message, grid, input)
    _require_filled(need, input, input.rank - 2)
    return Tensor(input.shape[:2] + grid.shape[1:-1])


@rule("lazy_convolution")
def lazy_convolution(
    need: Needs, input: Tensor, *, filters: int, kernel: Shape, groups: int, **settings: Any
) -> Tensor:
    """A convolution that will take its channels from its input."""
    weight = Tensor((filters, _parts(need, input, len(kernel))[1] // groups, *kernel))
    return convolution(need, input, weight, groups=groups, count=len(kernel), **settings)
