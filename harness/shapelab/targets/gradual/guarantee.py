"""The gradual guarantee. Scripts embed this file.

A shape is None for `Dyn`, or has None for each `Dyn` dimension. A checker has two methods.
`well_typed(shapes)` gives True, False, or None if it cannot tell. `migrate(shapes, least)` gives static
inputs and their outputs, with each `Dyn` dimension of a known rank at least `least`; False if it has shown
that there are none; or None if it cannot tell.
"""

import itertools
from collections.abc import Sequence
from typing import Any

Violation = tuple[str, str]  # the property, and what was seen


def check_guarantee(checker: Any, typings: Sequence[Any], runs: bool = False) -> Violation | None:
    """`typings` starts with static shapes, and each is less precise than the one before."""
    verdicts = [(shapes, checker.well_typed(shapes)) for shapes in typings]
    for shapes, verdict in verdicts:
        if runs and verdict is False:
            return (
                "a model that runs is well typed",
                f"it runs at {typings[0]}, but is ill typed for {shapes}",
            )
    for (precise, before), (loose, after) in itertools.combinations(verdicts, 2):
        if before and after is False:
            return "less precise stays well typed", f"it is well typed for {precise}, but not for {loose}"
    return None
