"""Runs scalar programs on any SymInt-like values, so that a target need only say how to make them."""

from shapelab.targets.scalar.target import ScalarTarget

__all__ = ["ScalarTarget"]
