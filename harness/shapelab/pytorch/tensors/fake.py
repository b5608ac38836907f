"""PyTorch's fake tensors over symbolic sizes, read back at any sizes. Scripts quote this module."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

import sympy
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.source import ConstantSource
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

from shapelab.pytorch.tensors.outcomes import attempt


class FakeRun:
    """One shape environment, with a symbol for each named size but those that are 0 or 1."""

    def __init__(self, example: Mapping[str, int], cache: bool = True) -> None:
        FakeTensorMode.cache_clear()
        self.example = example
        self.env = ShapeEnv(duck_shape=False)
        self.mode = FakeTensorMode(shape_env=self.env)
        self.mode.cache_enabled = cache
        self.symbols = {
            name: self.env.create_symbol(size, ConstantSource(name), DimDynamic.DYNAMIC)
            for name, size in example.items()
        }
        self.sizes = {
            name: self.env.create_symintnode(symbol, hint=example[name])
            for name, symbol in self.symbols.items()
        }

    def attempt(self, function: Callable[..., Any], args: Any) -> Any:
        """The result on fake tensors, or the exception, which PyTorch would otherwise log as well."""
        log = logging.getLogger(FakeTensorMode.__module__)
        was_disabled, log.disabled = log.disabled, True
        try:
            # As under torch.compile: many ops take symbolic sizes only through the Python dispatcher.
            with self.mode, enable_python_dispatcher():
                return attempt(function, args)
        finally:
            log.disabled = was_disabled

    def admits(self, point: Mapping[str, int]) -> bool:
        """Whether code compiled from this run would be reused at these sizes."""
        for name, size in self.example.items():
            if point[name] != size and min(point[name], size) < 2:
                return False
        values = self._substitution(point)
        try:
            return all(guard.expr.xreplace(values) for guard in self.env.guards)
        except (ZeroDivisionError, AssertionError):
            # PyTorch's Mod asserts that its operands are not negative.
            return False

    def reader(self, point: Mapping[str, int]) -> Callable[[Any], int]:
        """A function from a size to its value at this point."""
        values = self._substitution(point)
        return lambda size: int(size.node.expr.xreplace(values)) if isinstance(size, torch.SymInt) else size

    def _substitution(self, point: Mapping[str, int]) -> dict[Any, Any]:
        return {
            symbol: sympy.Integer(point[name]) for name, symbol in self.symbols.items() if symbol.is_Symbol
        }
