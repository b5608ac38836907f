"""Watches a second, slow run of a faulty program, to see each step that sympy takes inside it.

A profile hook sees every rule return, nested functions included, and changes nothing in sympy.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any

import sympy
from sympy.core import relational
from sympy.functions.elementary.miscellaneous import MinMaxBase

from shapelab.findings import Site
from shapelab.findings.site import site_at
from shapelab.targets.sympy_core.assumptions import MEANINGS


@dataclass(frozen=True)
class InnerStep:
    """A rule said that `head(*args)` is `result`. The head is a sympy class, or an assumption's name."""

    site: Site
    head: Any
    args: tuple[Any, ...]
    result: Any


def _identity(value: Any, evaluate: bool) -> Any:
    return value


def _question(frame: FrameType) -> tuple[Any, tuple[Any, ...]] | None:
    """What the function just entered is asked, if it is a rule."""
    code = frame.f_code
    name = code.co_name
    if not (name.startswith(("_eval_", "is_")) or name in ("eval", "number_eval", "__new__", "simplify")):
        return None
    args = tuple(frame.f_locals.get(parameter) for parameter in code.co_varnames[: code.co_argcount])
    if name == "eval" and args[0] in (sympy.Mod, sympy.floor, sympy.ceiling, sympy.Abs):
        return args[0], args[1:]
    if name in ("number_eval", "_eval_Mod"):
        return sympy.Mod, args
    if code.co_qualname == "MinMaxBase.__new__" and issubclass(args[0], MinMaxBase):  # type: ignore[arg-type]
        return args[0], frame.f_locals["args"]
    if name.startswith("_eval_is_") and name.removeprefix("_eval_is_") in MEANINGS and len(args) == 1:
        return name.removeprefix("_eval_is_"), args
    if name in ("_eval_is_ge", "_eval_is_eq") or code in (
        relational.is_ge.__code__,
        relational.is_eq.__code__,
    ):
        return sympy.Ge if name.endswith("ge") else sympy.Eq, args[:2]
    if name == "_eval_power":
        return sympy.Pow, args
    if name in ("simplify", "_eval_simplify") and args:
        return _identity, args[:1]
    return None


def inner_steps(run: Callable[[], object]) -> list[InnerStep]:
    """The rules that gave an answer during `run`, in the order of their return."""
    steps: list[InnerStep] = []
    asked: dict[FrameType, tuple[Any, tuple[Any, ...]]] = {}

    def observe(frame: FrameType, event: str, result: Any) -> None:
        if event == "call" and (question := _question(frame)):
            asked[frame] = question
        elif event == "return" and (question := asked.pop(frame, None)) and result is not None:
            steps.append(InnerStep(site_at(frame.f_code, frame.f_lineno), *question, result))

    outer = sys.getprofile()
    sys.setprofile(observe)
    try:
        run()
    finally:
        sys.setprofile(outer)
    return steps
