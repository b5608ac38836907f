"""Writes scalar programs briefly, for tests."""

from shapelab.programs import Input, Program, Step


def program(*steps, kind="integer", **examples):
    """Each step is `(op, *args)`, and is named v0, v1, ..."""
    inputs = tuple(Input(name, kind, example) for name, example in examples.items())
    return Program(
        "scalar", inputs, tuple(Step(f"v{i}", op, tuple(args)) for i, (op, *args) in enumerate(steps))
    )


NESTED_DIVISION = program(("floor_div", "n", 2), ("floor_div", "v0", -2), n=5)
MOD_THREE = program(("add", "n", 1), ("mod", "v0", 3), n=5)
