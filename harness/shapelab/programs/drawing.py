"""The link to hypothesis: generators as strategies, and draws that depend on a seed alone."""

from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from hypothesis.control import BuildContext
from hypothesis.internal.conjecture.data import ConjectureData
from hypothesis.internal.conjecture.providers import HypothesisProvider
from hypothesis.strategies import SearchStrategy

from shapelab.programs.dialect import Dialect
from shapelab.programs.model import Program

_FRACTION_STEPS = 2**16


class _DrawnRandom(Random):
    """A `Random` whose every choice is one integer drawn from hypothesis.

    `strategies.randoms()` does this too, at five times the cost, and its floats are far from uniform.
    """

    def __init__(self, data: ConjectureData) -> None:
        super().__init__(0)
        self._draw = data.draw_integer

    def _randbelow(self, bound: int) -> int:
        return self._draw(0, bound - 1)

    def getrandbits(self, k: int, /) -> int:
        return self._randbelow(1 << k)

    def random(self) -> float:
        return self._randbelow(_FRACTION_STEPS) / _FRACTION_STEPS


class Generated(SearchStrategy[Program]):
    """The strategy for whatever `generate` builds."""

    def __init__(self, generate: Callable[[Random], Program]) -> None:
        super().__init__()
        self._generate = generate

    def do_draw(self, data: ConjectureData) -> Program:
        return self._generate(_DrawnRandom(data))


class _SeedOnly(HypothesisProvider):
    """Hypothesis mixes in constants from the local modules that are loaded; then a seed would not repeat."""

    _random: Random

    def _maybe_draw_constant(self, *args: Any, **kwargs: Any) -> None:
        return None

    def draw_integer(self, min_value: int | None = None, max_value: int | None = None, **hints: Any) -> int:
        if min_value is None or max_value is None:
            return super().draw_integer(min_value, max_value, **hints)
        # Generators weight their own choices, so hypothesis's lean toward small values would skew them.
        return self._random.randint(min_value, max_value)


def draw(dialect: Dialect, seed: int, index: int) -> Program:
    """Program number `index` of a seed. Each stands alone, so a shard can start anywhere."""
    data = ConjectureData(random=Random(f"{seed}/{index}"), provider=_SeedOnly)
    data.max_length = 2**24
    with BuildContext(data, wrapped_test=draw):
        return data.draw(dialect.strategy())


def sample(dialect: Dialect, count: int, seed: int = 0) -> Iterator[Program]:
    """The first `count` programs of a seed."""
    return (draw(dialect, seed, index) for index in range(count))
