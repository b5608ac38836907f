"""The table of ops by name, and the point at which a tracer sees them."""

import contextvars
import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from shapelab.tensors.errors import TensorError

P = ParamSpec("P")
R = TypeVar("R")

OPERATIONS: dict[str, Callable[..., Any]] = {}
"""Every op, under the name that a user writes: `prims.squeeze`, `ops.view`."""

Listener = Callable[[str, tuple[Any, ...], Any], None]
"""Told an op's name, all its arguments in order, and its result."""

listener: contextvars.ContextVar[Listener | None] = contextvars.ContextVar("listener", default=None)
_inside_op = contextvars.ContextVar("inside_op", default=False)


def operation(name: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Register an op. Errors and traces name the op that the user called, not those that it is made of."""

    def register(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            if _inside_op.get():
                return function(*args, **kwargs)
            outside = _inside_op.set(True)
            try:
                result = function(*args, **kwargs)
            except TensorError as error:
                error.args = (f"{name}: {error}",)
                raise
            finally:
                _inside_op.reset(outside)
            if (notify := listener.get()) is not None:
                bound = inspect.signature(function).bind(*args, **kwargs)
                bound.apply_defaults()
                notify(name, bound.args, result)
            return result

        call.__name__ = call.__qualname__ = name.rpartition(".")[2]
        OPERATIONS[name] = call
        return call

    return register
