"""Where in a target a fault lies, named so that the name survives edits elsewhere in the file."""

import ast
import linecache
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType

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


@cache
def variables_by_line(filename: str) -> dict[int, tuple[frozenset[str], frozenset[str]]]:
    """For each line of an assignment or a return: the variables that it sets, and those that it returns."""
    found = {}
    for node in ast.walk(ast.parse("".join(linecache.getlines(filename)))):
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Return):
            names = [part for part in ast.walk(node) if isinstance(part, ast.Name)]
            stored = frozenset(name.id for name in names if isinstance(name.ctx, ast.Store))
            returned = frozenset(name.id for name in names if isinstance(node, ast.Return))
            found.update(dict.fromkeys(range(node.lineno, (node.end_lineno or 0) + 1), (stored, returned)))
    return found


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
