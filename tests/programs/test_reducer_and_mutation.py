from random import Random

from scalar_programs import NESTED_DIVISION, program
from shapelab.programs.drawing import sample
from shapelab.programs.mutation import mutate, on_siblings
from shapelab.programs.reducer import reduce
from shapelab.programs.scalar import ScalarDialect

DIALECT = ScalarDialect()


def divides_a_quotient_by_a_negative(candidate):
    quotients = {step.name for step in candidate.steps if step.op == "floor_div"}
    return any(
        step.op == "floor_div"
        and step.args[0] in quotients
        and isinstance(step.args[1], int)
        and step.args[1] < -1
        for step in candidate.steps
    )


def test_the_reducer_finds_the_smallest_program_from_any_start():
    starts = [p for p in sample(DIALECT, 900) if divides_a_quotient_by_a_negative(p)]
    assert len(starts) >= 3
    for start in starts:
        small = reduce(start, DIALECT, divides_a_quotient_by_a_negative)
        assert [step.op for step in small.steps] == ["floor_div"] * 2
        assert small.steps[1].args[1] == -2
        assert len(small.inputs) == 1


def test_the_reducer_offers_only_valid_programs_and_none_twice():
    offered = []
    start = max(sample(DIALECT, 20), key=lambda p: len(p.steps))
    reduce(start, DIALECT, lambda candidate: offered.append(repr(candidate)) or _large_and_valid(candidate))
    assert len(offered) == len(set(offered)) > 10


def _large_and_valid(candidate):
    assert DIALECT.problem(candidate) is None
    return len(candidate.steps) > 4


def test_a_huge_constant_shrinks_to_the_threshold():
    start = program(("add", "n", 2**63), n=3)
    assert reduce(
        start, DIALECT, lambda p: any(s.args[1:] > (99,) for s in p.steps if s.uses == ["n"] == [s.args[0]])
    ).steps[0].args == ("n", 100)


def test_the_reducer_stops_when_its_budget_does():
    assert reduce(NESTED_DIVISION, DIALECT, lambda _: True, exhausted=lambda: True) == NESTED_DIVISION


def test_mutants_are_valid_and_mostly_differ():
    pairs = [(p, mutate(p, DIALECT, Random(i))) for i, p in enumerate(sample(DIALECT, 60))]
    assert all(DIALECT.problem(mutant) is None for _, mutant in pairs)
    assert sum(parent != mutant for parent, mutant in pairs) >= 57


def test_a_finding_is_tried_on_sibling_operators_one_at_a_time_and_together():
    tried = {tuple(step.op for step in p.steps) for p in on_siblings(NESTED_DIVISION, DIALECT)}
    assert tried == {("floor_div", "mod"), ("mod", "floor_div"), ("mod", "mod")}
