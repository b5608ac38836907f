"""One adapter for each system under test, and the interface that they share."""

from shapelab.targets.interface import Decision, Fault, Target, Trace

__all__ = ["Decision", "Fault", "Target", "Trace"]
