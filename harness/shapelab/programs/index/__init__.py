"""Index programs: a chain of views and gathers, and the index by which a copy of the last one reads."""

from shapelab.programs.index.dialect import IndexDialect

__all__ = ["IndexDialect"]
