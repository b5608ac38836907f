"""Small neural networks as programs, with inputs that are partly `Dyn`."""

from shapelab.programs.gradual.dialect import GradualDialect, core_model, typings

__all__ = ["GradualDialect", "core_model", "typings"]
