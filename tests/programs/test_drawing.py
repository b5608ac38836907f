import os
import subprocess
import sys

from hypothesis import strategies

from shapelab.programs.drawing import draw, sample
from shapelab.programs.records import to_text
from shapelab.programs.scalar import ScalarDialect

PRINT_PROGRAMS = """
import constants
from shapelab.programs.drawing import sample
from shapelab.programs.records import to_text
from shapelab.programs.scalar import ScalarDialect
print(*map(to_text, sample(ScalarDialect(), 40, seed=7)))
"""


def test_a_seed_repeats_whatever_the_hash_seed_and_the_local_modules(tmp_path):
    (tmp_path / "constants.py").write_text("NUMBERS = [101, 1234, 20_000, 40_321, 65_000]")
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    printed = subprocess.check_output([sys.executable, "-c", PRINT_PROGRAMS], cwd=tmp_path, env=environment)
    assert printed.decode().split() == [to_text(program) for program in sample(ScalarDialect(), 40, seed=7)]


def test_a_program_can_be_drawn_without_those_before_it():
    assert (
        draw(ScalarDialect(), 3, 9)
        == list(sample(ScalarDialect(), 10, seed=3))[9]
        != draw(ScalarDialect(), 4, 9)
    )


def test_a_dialect_may_bring_an_ordinary_strategy():
    class Chosen(ScalarDialect):
        def strategy(self):
            return strategies.integers(0, 50).map(lambda index: draw(ScalarDialect(), 0, index))

    assert list(sample(Chosen(), 5)) == list(sample(Chosen(), 5))
