"""What a call gave, in plain numbers, and how two such outcomes differ. Scripts quote this module."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

REFUSES = "refuses what eager accepts"


@dataclass(frozen=True)
class Result:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    dtype: str
    device: str = "cpu"


Outcome = list[Result] | Exception


def strided(shape: Any, strides: Any, offset: Any, dtype: str, device: str = "cpu") -> Any:
    span = offset + 1 + sum(size * stride for size, stride in zip(shape, strides, strict=True))
    return torch.zeros(span, dtype=getattr(torch, dtype), device=device).as_strided(shape, strides, offset)


def describe(tensor: Any, value_of: Callable[[Any], int] = int) -> Result:
    shape, strides = (tuple(map(value_of, values)) for values in (tensor.shape, tensor.stride()))
    dtype = str(tensor.dtype).removeprefix("torch.")
    return Result(shape, strides, value_of(tensor.storage_offset()), dtype, str(tensor.device))


def attempt(function: Callable[..., Any], args: Any) -> Any:
    """The function's result, or the exception that it raised."""
    # oneDNN's kernels vary with the processor, and some of its convolutions crash on padded inputs.
    uses_onednn, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*args)
    except MemoryError:
        raise
    except Exception as error:
        return error
    finally:
        torch.backends.mkldnn.enabled = uses_onednn


def outcome_of(returned: Any, describe_one: Callable[[Any], Result] = describe) -> Outcome:
    if isinstance(returned, Exception):
        return returned
    return [
        describe_one(tensor) for tensor in (returned if isinstance(returned, tuple | list) else [returned])
    ]


def difference(got: Outcome, eager: Outcome) -> tuple[str, str] | None:
    """The first aspect in which an outcome differs from eager PyTorch's, and a sentence on it."""
    if isinstance(eager, Exception):
        # A kernel that is missing for some dtype says nothing of what the result should be.
        if isinstance(got, Exception) or isinstance(eager, NotImplementedError):
            return None
        return "accepts what eager refuses", f"it returns, but eager raises {_first_line(eager)}"
    if any(size < 0 for result in eager for size in result.shape):
        return None  # eager's own fault: it can expand an empty tensor to a negative size
    if isinstance(got, Exception):
        return REFUSES, f"eager returns, but it raises {_first_line(got)}"
    if len(got) != len(eager):
        return "number of results", f"there are {len(got)} results, but in eager {len(eager)}"
    for ours, theirs in zip(got, eager, strict=True):
        significant = vars(_significant(theirs))
        for aspect, value in vars(_significant(ours)).items():
            if value != significant[aspect]:
                found, expected = getattr(ours, aspect), getattr(theirs, aspect)
                return aspect, f"the result has {aspect} {found}, but in eager {expected}"
    return None


def _significant(result: Result) -> Result:
    """No element's address depends on the stride of a size-1 dimension, or on an empty tensor's layout."""
    if 0 in result.shape:
        return replace(result, strides=(), offset=0)
    moving = (stride for size, stride in zip(result.shape, result.strides, strict=True) if size != 1)
    return replace(result, strides=tuple(moving))


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0][:200]
