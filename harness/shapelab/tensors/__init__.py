"""Tensor metadata and the ops on it, concrete or symbolic. docs/tensors.md is the manual."""

from shapelab.tensors import ops, prims
from shapelab.tensors.dtypes import DType
from shapelab.tensors.errors import TensorError
from shapelab.tensors.layouts import MemoryFormat
from shapelab.tensors.lazy import LazyTensor, SizeNode
from shapelab.tensors.metadata import TensorMeta, empty, strided
from shapelab.tensors.tracing import Graph, GuardError, symbolic_like, trace

__all__ = [
    "DType",
    "Graph",
    "GuardError",
    "LazyTensor",
    "MemoryFormat",
    "SizeNode",
    "TensorError",
    "TensorMeta",
    "empty",
    "ops",
    "prims",
    "strided",
    "symbolic_like",
    "trace",
]
