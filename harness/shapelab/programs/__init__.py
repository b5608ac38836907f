"""Shape programs: data, dialects that give them a meaning, and the reducer that shrinks them."""

from shapelab.programs.dialect import Dialect
from shapelab.programs.model import Input, InvalidProgramError, Program, Step, Value

__all__ = ["Dialect", "Input", "InvalidProgramError", "Program", "Step", "Value"]
