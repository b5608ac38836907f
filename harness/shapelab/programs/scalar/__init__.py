"""Programs over SymInt, SymFloat and SymBool values."""

from shapelab.programs.scalar.dialect import ScalarDialect
from shapelab.programs.scalar.operators import INDEXING, OPERATORS, PYTHON, RATIONAL

__all__ = ["INDEXING", "OPERATORS", "PYTHON", "RATIONAL", "ScalarDialect"]
