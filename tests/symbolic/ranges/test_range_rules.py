import math
import operator
from fractions import Fraction
from itertools import product
from math import inf

import pytest

from shapelab.symbolic import ValueRange
from shapelab.symbolic.ranges import integers, logic, reals
from small_intervals import INTEGER_OPERATORS, cases, intervals, members

EXACT = {"add", "sub", "mul", "floor_div", "ceil_div", "trunc_div", "power", "shift_left", "shift_right"}
OPEN = [
    ValueRange(-inf, inf),
    *(ValueRange(*ends) for end in (-2, 0, 3) for ends in ((-inf, end), (end, inf))),
]
ROUNDINGS = [
    (reals.floor, math.floor),
    (reals.ceil, math.ceil),
    (reals.trunc, math.trunc),
    (reals.round_even, round),
]


@pytest.mark.parametrize("name", INTEGER_OPERATORS)
def test_integer_rules_hold_every_value_of_all_small_intervals(name):
    rule, _ = INTEGER_OPERATORS[name]
    for ranges, hull in cases(name):
        assert rule(*ranges) == hull if name in EXACT else hull <= rule(*ranges), ranges


@pytest.mark.parametrize(
    "name", [name for name in INTEGER_OPERATORS if name not in ("modular_indexing", "absolute", "square")]
)
def test_integer_rules_hold_with_infinite_ends(name):
    rule, meaning = INTEGER_OPERATORS[name]
    far = [-(2**1100), -70, 70, 2**1100]
    for x, y in product(OPEN + intervals(1), repeat=2):
        found = rule(x, y)
        for a, b in product([*range(-4, 5), *far], [*range(-4, 5), -70, 70]):
            if a in x and b in y and (value := meaning(a, b)) is not None:
                assert value in found, (x, y, a, b)


def test_ends_beyond_any_double_mix_with_infinity():
    huge = ValueRange.of(10**400)
    assert integers.add(huge, ValueRange(0, inf)) == ValueRange(10**400, inf)
    assert integers.mul(huge, ValueRange(-inf, -1)) == ValueRange(-inf, -(10**400))
    assert reals.to_float(huge).high == inf


def test_a_vast_power_is_bounded_without_being_computed():
    found = integers.power(ValueRange(2, 3), ValueRange(5, 10**30))
    assert (found.low, found.high) == (32, inf)


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_comparisons_are_exact(name):
    for x, y in product(intervals(2), repeat=2):
        values = [getattr(operator, name)(a, b) for a in members(x) for b in members(y)]
        assert getattr(logic, name)(x, y) == ValueRange(min(values), max(values), "bool")


def test_where_and_casts_follow_the_condition():
    yes, no = ValueRange(1, 2), ValueRange(5, 6)
    truths = [logic.to_bool(ValueRange(*ends)) for ends in ((3, 4), (0, 0), (-1, 1))]
    assert [logic.where(truth, yes, no) for truth in truths] == [yes, no, ValueRange(1, 6)]


def quarters():
    points = [Fraction(count, 4) for count in range(-10, 11)]
    for low, high in product(points, repeat=2):
        if low <= high:
            yield ValueRange(low, high, "real"), [point for point in points if low <= point <= high]


@pytest.mark.parametrize(("rule", "meaning"), ROUNDINGS)
def test_rounding_is_exact(rule, meaning):
    for x, points in quarters():
        assert rule(x) == ValueRange(meaning(points[0]), meaning(points[-1]))


def test_real_rules_hold_every_value():
    for x, points in quarters():
        inverse, root, exp, log = reals.reciprocal(x), reals.sqrt(x), reals.exp(x), reals.log(x)
        cube = reals.integer_power(x, 3)
        for point in points:
            assert point == 0 or 1 / point in inverse
            assert point < 0 or root.low**2 <= point <= root.high**2
            assert point <= 0 or math.log(point) in log
            assert math.exp(point) in exp
            assert point**3 in cube


def test_true_division_holds_every_ratio():
    for x, y in product(intervals(3), repeat=2):
        found = reals.true_div(x, y)
        assert all(Fraction(a, b) in found for a in members(x) for b in members(y) if b)


def test_a_cast_to_float_rounds_its_ends():
    assert reals.to_float(ValueRange(2**53 + 1, 2**53 + 3)) == ValueRange(2**53, 2**53 + 4, "real")


def test_exp_and_log_take_extreme_ends():
    assert reals.exp(ValueRange(-inf, 10**400)) == ValueRange(0, inf, "real")
    assert 400 * math.log(10) in reals.log(ValueRange.of(10**400))
