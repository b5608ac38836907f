"""One rule for each op, under the name that PyTorch's function and method share."""

from shapelab.gradual.rules import (
    creation,
    elementwise,
    images,
    indexing,
    joining,
    layers,
    losses,
    products,
    reductions,
    reshaping,
    scalars,
    sequences,
)
from shapelab.gradual.rules.table import RULES, Rule, rule_for

__all__ = [
    "RULES",
    "Rule",
    "creation",
    "elementwise",
    "images",
    "indexing",
    "joining",
    "layers",
    "losses",
    "products",
    "reductions",
    "reshaping",
    "rule_for",
    "scalars",
    "sequences",
]
