"""Holds a gradual type checker, as `guarantee` describes one, to eager PyTorch. Scripts embed this file."""

import itertools
import math
import warnings
from collections.abc import Sequence
from typing import Any

import torch

from shapelab.targets.gradual.guarantee import Violation, check_guarantee

MOST_ELEMENTS = 2_000_000


def run_eagerly(model: Any, shapes: Sequence[Any]) -> list[list[int]] | str:
    """The shapes of the outputs, or the error."""
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            return [list(result.shape) for result in model(*map(torch.zeros, shapes))]
    except (ArithmeticError, IndexError, RuntimeError, ValueError) as error:
        return str(error).partition("\n")[0]


def check(model: Any, checker: Any, typings: Sequence[Any]) -> Violation | None:
    example, own = typings[:2]
    runs = not isinstance(run_eagerly(model, example), str)
    if violation := check_guarantee(checker, typings, runs):
        return violation
    # The smallest migration is mostly ones, which hide much; so ask for a larger one too.
    for shapes, least in ((example, 1), (own, 1), (own, 2)):
        found = checker.migrate(shapes, least)
        if (
            found is False
            and runs
            and (shapes is example or min(itertools.chain([least], *example)) >= least)
        ):
            return "a model that runs has a migration", f"it runs at {example}, but {shapes} has no migration"
        if found and all(math.prod(shape or ()) <= MOST_ELEMENTS for shape in itertools.chain(*found)):
            inputs, outputs = found
            seen = run_eagerly(model, inputs)
            if isinstance(seen, str):
                return "a migration runs", f"{shapes} migrates to {inputs}, where eager raises: {seen}"
            if any(predicted not in (None, real) for predicted, real in zip(outputs, seen, strict=True)):
                return (
                    "a migration has the predicted shapes",
                    f"at {inputs}: predicted {outputs}, eager {seen}",
                )
    return None
