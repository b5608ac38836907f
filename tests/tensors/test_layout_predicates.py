import itertools
from random import Random

import pytest

from shapelab.symbolic import ShapeEnv, SymBool
from shapelab.tensors import TensorMeta, empty, ops, strided, symbolic_like

PREDICATES = {
    "contiguous": lambda t: t.is_contiguous(),
    "channels_last": lambda t: t.is_contiguous("channels_last"),
    "channels_last_3d": lambda t: t.is_contiguous("channels_last_3d"),
    "like channels_last": lambda t: t.has_strides_like("channels_last"),
    "like channels_last_3d": lambda t: t.has_strides_like("channels_last_3d"),
    "dense": lambda t: t.is_non_overlapping_and_dense(),
}


def layouts(rank, count):
    """Mostly dense in some order, with a stride or two disturbed."""
    random = Random(rank)
    for _ in range(count):
        shape = [random.choice((0, 1, 1, 1, 2, 2, 2, 3, 3, 3)) for _ in range(rank)]
        channels_last = [1, *range(rank - 1, 1, -1), 0][:rank] if rank > 1 else range(rank)
        order = random.choice((range(rank)[::-1], channels_last, random.sample(range(rank), rank)))
        strides, extent = [0] * rank, 1
        for dim in order:
            strides[dim] = extent if random.random() < 0.8 else random.choice((0, 1, 2 * extent))
            extent = max(strides[dim], 1) * max(shape[dim], 1)
        yield strided(shape, strides)


@pytest.mark.parametrize("rank", range(6))
def test_dense_means_that_the_elements_fill_a_block_once(rank):
    for tensor in layouts(rank, 200):
        indices = itertools.product(*map(range, tensor.shape))
        addresses = sorted(
            sum(i * s for i, s in zip(index, tensor.strides, strict=True)) for index in indices
        )
        assert tensor.is_non_overlapping_and_dense() == (addresses == list(range(tensor.numel()))), tensor


@pytest.mark.parametrize("rank", range(6))
def test_predicates_agree_with_pytorch(rank):
    torch = pytest.importorskip("torch")
    for tensor in layouts(rank, 300):
        real = torch.empty_strided(tensor.shape, tensor.strides)
        for name in ("contiguous_format", "channels_last", "channels_last_3d"):
            assert tensor.is_contiguous(name) == real.is_contiguous(memory_format=getattr(torch, name)), (
                tensor
            )
        for name in ("channels_last", "channels_last_3d"):
            like = torch.ops.aten.is_strides_like_format(real, getattr(torch, name))
            assert tensor.has_strides_like(name) == like, tensor


@pytest.mark.parametrize("name", PREDICATES)
def test_a_predicate_adds_no_guard_and_holds_at_every_layout(name):
    rank = 5 if name.endswith("3d") else 4
    env = ShapeEnv(validate="off", duck_shape=False, specialize_zero_one=False)
    names = [f"{kind}{dim}" for kind in ("size", "stride") for dim in range(rank)]
    symbols = [env.size(name, hint=3) for name in names]
    before = env.guards()
    truth = PREDICATES[name](TensorMeta(tuple(symbols[:rank]), tuple(symbols[rank:])))
    assert isinstance(truth, SymBool)
    assert env.guards() == before
    for tensor in layouts(rank, 150):
        point = dict(zip(names, (*tensor.shape, *tensor.strides), strict=True))
        assert env.evaluate(truth, point) == PREDICATES[name](tensor), tensor


def test_what_the_strides_settle_is_a_plain_bool():
    image = symbolic_like(ShapeEnv(duck_shape=False), "x", empty((2, 3, 4, 5)))
    assert image.is_contiguous() is True
    permuted = ops.permute(image, (0, 3, 1, 2))
    assert permuted.is_contiguous() is False
    assert permuted.is_contiguous("channels_last") is True
