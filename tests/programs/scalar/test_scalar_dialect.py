import itertools
import math
from fractions import Fraction
from random import Random

import pytest
from hypothesis import Phase, given, settings

from scalar_programs import program
from shapelab.programs.drawing import sample
from shapelab.programs.scalar import INDEXING, PYTHON, RATIONAL, ScalarDialect
from shapelab.programs.scalar.interpreter import TooLargeError, UndefinedError, apply, interpret
from shapelab.programs.scalar.operators import OPERATORS
from shapeproof import terms
from shapeproof.semantics import evaluate

EVERYTHING = ScalarDialect(PYTHON | INDEXING | RATIONAL)
NARROW = ScalarDialect(frozenset({"add", "sub", "mul", "lt", "floor_div"}), ("integer",))
VALUES = {
    "int": [-7, -2, -1, 0, 1, 2, 6, 2**53 + 1],
    "bool": [False, True],
    "float": [-2.5, 0.0, 0.1, 3.5],
    "ratio": [Fraction(-7, 2), Fraction(1, 3)],
}


@pytest.fixture(scope="module")
def programs():
    return list(sample(EVERYTHING, 600))


@pytest.mark.parametrize("op", OPERATORS)
def test_an_operators_term_has_its_value(op):
    compared = 0
    for signature in OPERATORS[op].signatures:
        for operands in itertools.product(*(VALUES[sort] for sort in signature)):
            try:
                value = apply(op, operands)
            except (UndefinedError, TooLargeError):
                continue
            assert evaluate(OPERATORS[op].term(*map(terms.const, operands)), {}) == value, operands
            compared += 1
    assert compared


def test_the_printed_python_computes_what_the_interpreter_does(programs):
    for each in programs:
        namespace = {"math": math, "Fraction": Fraction}
        exec(EVERYTHING.render(each), namespace)
        assert namespace["program"]() == interpret(each, each.example)


def test_the_greater_of_a_ratio_and_an_integer_is_a_ratio_whichever_wins():
    steps = ("ratio", "n", 2), ("maximum", "v0", 9), ("pow", "n", "v1")
    assert "does not take these operands" in EVERYTHING.problem(program(*steps, n=3))


def test_programs_are_valid_as_built(programs):
    assert {EVERYTHING.problem(each) for each in programs} == {None}
    assert {NARROW.problem(each) for each in sample(NARROW, 100)} == {None}


@pytest.mark.parametrize("dialect", [EVERYTHING, NARROW, ScalarDialect(PYTHON - {"true_div"})])
def test_improvised_programs_are_valid_and_use_every_operator(dialect):
    programs = [dialect.improvise(Random(seed)) for seed in range(400)]
    assert {dialect.problem(each) for each in programs} == {None}
    assert {step.op for each in programs for step in each.steps} == dialect.operators


def test_improvised_programs_nest_operators_that_planned_ones_do_not(programs):
    def nestings(each):
        made_by = {step.name: step.op for step in each.steps}
        return {(step.op, made_by[name]) for step in each.steps for name in step.uses if name in made_by}

    improvised = set().union(*(nestings(EVERYTHING.improvise(Random(seed))) for seed in range(len(programs))))
    assert len(improvised - set().union(*map(nestings, programs))) > 100


@settings(max_examples=40, phases=[Phase.generate], derandomize=True, database=None, deadline=None)
@given(EVERYTHING.strategy())
def test_the_strategy_is_valid_under_hypothesiss_own_engine_too(each):
    assert EVERYTHING.problem(each) is None


def test_programs_use_every_operator_and_the_values_that_find_faults(programs):
    assert {step.op for each in programs for step in each.steps} == set(OPERATORS)
    sizes = {i.example for each in programs for i in each.inputs if i.kind == "size"}
    assert {0, 1} <= sizes
    numbers = {
        abs(arg) for p in programs for step in p.steps for arg in step.args if type(arg) is int
    } | sizes
    assert all(any(abs(number - 2**bits) < 4 for number in numbers) for bits in (31, 53, 63))
    assert any(len(p.inputs) > len(set(p.example.values())) for p in programs)
    assert any(s.op == "mod" and type(s.args[1]) is int and s.args[1] < 0 for p in programs for s in p.steps)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (program(("floor_div", 1, "n"), n=0), "not defined"),
        (program(("lt", "n", 0), ("check", "v0"), n=1), "not defined"),
        (program(("natural_mod", "n", 2), n=-1), "not defined"),
        (program(("add", 1, 2), n=1), "symbolic value"),
        (program(("bounds", "n"), ("add", "v0", 1), n=1), "no answer"),
        (program(("both", "n", "n"), n=1), "does not take"),
        (program(("launch", "n"), n=1), "no operator"),
        (program(("pow", 9, "n"), n=10**12), "TooLarge"),
        (program(kind="size", n=-1), "outside its range"),
        (program(env=1), "reserved"),
    ],
)
def test_an_invalid_program_is_told_why(bad, cause):
    assert cause in EVERYTHING.problem(bad)
