"""The ops that users write, with PyTorch's meanings, built on the primitives."""

from shapelab.tensors.ops.indexing import chunk, getitem, narrow, pad, split
from shapelab.tensors.ops.layers import avg_pool, convolution, matmul, max_pool
from shapelab.tensors.ops.reshaping import expand, flatten, permute, reshape, unsqueeze, view

__all__ = [
    "avg_pool",
    "chunk",
    "convolution",
    "expand",
    "flatten",
    "getitem",
    "matmul",
    "max_pool",
    "narrow",
    "pad",
    "permute",
    "reshape",
    "split",
    "unsqueeze",
    "view",
]
