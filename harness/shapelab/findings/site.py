"""Where in a target a fault lies, named so that the name survives edits elsewhere in the file."""

import ast
import inspect
import linecache
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

_MAX_STATEMENT = 200


@dataclass(frozen=True)
class Site:
    """A function, and the statement in it that gave the result. `file` and `line` are only for display."""

    function: str
    statement: str = ""
    file: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)


@lru_cache(maxsize=4096)
def site_at(code: CodeType, line: int) -> Site:
    return site_in(code.co_filename, code.co_qualname, line)


def site_in(filename: str, function: str, line: int) -> Site:
    statement = _statements(filename).get(line, "")
    return Site(function.replace(".<locals>", ""), statement, short_path(filename), line)


def call_with_site(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> tuple[Any, Site]:
    """Call a Python function, and tell which of its statements returned. Decorators are looked through.

    It costs a few microseconds: a profile hook catches the frame on entry and removes itself, and a
    finished frame still knows its last line.
    """
    code = inspect.unwrap(function).__code__
    frames: list[FrameType] = []
    outer = sys.getprofile()

    def catch(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and frame.f_code is code:
            frames.append(frame)
            sys.setprofile(outer)

    sys.setprofile(catch)
    try:
        result = function(*args, **kwargs)
    finally:
        sys.setprofile(outer)
    # A cache in front of the function may have answered for it.
    return result, site_at(code, frames[0].f_lineno if frames else code.co_firstlineno)


@cache
def short_path(filename: str) -> str:
    """The path from the top of its package: the same on every machine."""
    path = top = Path(filename)
    while (top.parent / "__init__.py").exists():
        top = top.parent
    return path.relative_to(top.parent).as_posix()


@cache
def _statements(filename: str) -> dict[int, str]:
    """The statement on each line, behind the condition that leads to it.

    The condition tells apart the many `return 0` of one function.
    """
    lines = linecache.getlines(filename)
    found: dict[int, str] = {}

    def text(node: ast.stmt | ast.expr) -> str:
        return ast.unparse(node).partition("\n")[0]

    def visit(node: ast.AST, condition: str) -> None:
        for name, children in ast.iter_fields(node):
            inner = condition
            if isinstance(node, ast.If | ast.While):
                inner = f"if {text(node.test)}: " if name == "body" else f"unless {text(node.test)}: "
            elif isinstance(node, ast.FunctionDef):
                inner = ""
            for child in children if isinstance(children, list) else ():
                if isinstance(child, ast.stmt):
                    span = range(child.lineno, (child.end_lineno or child.lineno) + 1)
                    own = lines[child.lineno - 1].strip() if hasattr(child, "body") else text(child)
                    found.update(dict.fromkeys(span, (inner + own)[:_MAX_STATEMENT]))
                if isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
                    visit(child, inner)

    visit(ast.parse("".join(lines)), "")
    return found
