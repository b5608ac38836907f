"""Runs traced graphs on PyTorch's tensors."""

from typing import Any

from shapelab.pytorch.tensors.outcomes import describe
from shapelab.pytorch.tensors.spellings import PUBLIC
from shapelab.tensors import TensorMeta, strided


class TorchExecutor:
    """Pass one to `Graph.run`, with real tensors."""

    def describe(self, tensor: Any) -> TensorMeta:
        return strided(**vars(describe(tensor)))

    def call(self, op: str, args: tuple[Any, ...]) -> Any:
        return PUBLIC[op].function(*args)
