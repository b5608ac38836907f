"""Other sizes at which to hold a trace to what it predicts."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from random import Random

Point = Mapping[str, int]

_CANDIDATES = 16
_OTHER_POINTS = 2


def admitted_points(example: Point, admits: Callable[[Point], bool]) -> Iterator[Point]:
    """The example, and then a few other points that pass the guards."""
    yield example
    yield from islice(filter(admits, _candidates(example)), _OTHER_POINTS)


def _candidates(example: Point) -> Iterator[Point]:
    """Each changes a few sizes only, since guards often pin the rest."""
    random = Random(repr(example))
    names, seen = list(example), [example]
    for _ in range(_CANDIDATES if names else 0):
        point = dict(example)
        for name in random.choices(names, k=random.randint(1, 3)):
            size = example[name]
            point[name] = random.choice(
                (size + 1, size + 2, max(size - 1, 0), 2 * size, random.randint(0, 9))
            )
        if point not in seen:
            seen.append(point)
            yield point
