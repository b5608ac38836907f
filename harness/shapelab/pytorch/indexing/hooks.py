"""Every hook on Inductor's index arithmetic."""

from shapelab.pytorch.indexing import answers, merging, reordering, reshapes, rewrites

HOOKS = (*rewrites.HOOKS, *reshapes.HOOKS, *merging.HOOKS, *reordering.HOOKS, *answers.HOOKS)
