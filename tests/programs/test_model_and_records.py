import json

import pytest

from scalar_programs import NESTED_DIVISION, program
from shapelab.programs import Input, InvalidProgramError, Program, Step, records

NESTED = Program(
    "tensor",
    (Input("x", "tensor", (2, 3), {"dtype": "f32"}),),
    (Step("y", "cat", (("x", "x"), 0), {"mode": "y", "pad": ((1, None), 0.5)}),),
    {"dynamic": True},
)


@pytest.mark.parametrize("original", [NESTED, NESTED_DIVISION])
def test_a_program_survives_json(original):
    assert records.from_record(json.loads(json.dumps(records.to_record(original)))) == original


def test_names_count_at_any_depth_of_the_arguments_but_not_in_options():
    assert NESTED.steps[0].uses == ["x", "x"]


def test_removing_a_step_removes_what_depends_on_it():
    chain = program(("add", "n", 1), ("mul", "v0", 2), ("sub", "n", 3), n=1)
    assert chain.without(["v0"]).names == ["n", "v2"]
    assert chain.forwarding("v0", "n").step("v1").args == ("n", 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "format 2"),
        ({"steps": None}, "'steps' must be"),
        ({"steps": [3]}, "expected an object"),
        ({"steps": [{"name": "v", "op": "add", "args": ["missing"]}]}, "not defined"),
        ({"steps": [{"name": "n", "op": "add", "args": []}]}, "defined twice"),
        ({"steps": [{"name": "import os; v", "op": "add", "args": []}]}, "identifier"),
        ({"steps": [{"name": "v", "op": "add", "args": [{"a": 1}]}]}, "not a finite number"),
        ({"steps": [{"name": "v", "op": "add", "args": [float("nan")]}]}, "not a finite number"),
        ({"steps": [{"name": "v", "op": "add", "args": json.loads("[" * 50 + "]" * 50)}]}, "nest"),
        ({"options": {"a=1)#": 1}}, "identifier"),
        ({"steps": [{}] * 20_000}, "at most"),
    ],
)
def test_a_bad_record_is_refused_with_its_cause(change, cause):
    with pytest.raises(InvalidProgramError, match=cause):
        records.from_record(records.to_record(NESTED_DIVISION) | change)
