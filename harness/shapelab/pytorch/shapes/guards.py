"""The guards that a ShapeEnv prints. Read back from their text, they must give all that it relied on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy
import torch
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from shapelab.pytorch.bridge import BRIDGE, GUARD_FUNCTIONS, plain_range
from shapelab.pytorch.decisions import Decision, Obligation
from shapelab.pytorch.hooks import Finish, Hook
from shapelab.pytorch.knowledge import Knowledge, knowledge_of, symbols_in, symbols_of
from shapelab.pytorch.plain_values import value
from shapelab.pytorch.printed.python_text import read_python
from shapelab.pytorch.scripts import SYMBOLIC_SHAPES, Reproduction, Script
from shapeproof import terms
from shapeproof.terms import Term

_TOO_WEAK = """\
inputs = {{name: value(expr, POINT) for name, expr in {spelled}.items()}}
if all(eval(guard, {{"math": math, "torch": torch}}, inputs) for guard in answer):
    if (found := value({needed}, POINT)) not in (None, True):
        return f"the guards {{answer}} pass at {{inputs}}, but torch relied on {{{needed}}}\""""


@dataclass(frozen=True, slots=True)
class Input:
    """A size, stride or number that a guard can name. `stated` is `expr` after replacements."""

    name: str
    expr: Any
    stated: Any
    in_tensor_guard: bool  # Dynamo compares a tensor's constant sizes itself, and prints nothing for them


@dataclass(frozen=True, slots=True)
class Guards(Decision):
    """`relied_on` are the guards asked for. `aliases` names the symbols that are not among the inputs."""

    printed: tuple[str, ...]
    inputs: tuple[Input, ...]
    aliases: tuple[tuple[str, Any], ...]
    relied_on: tuple[Any, ...]
    known: Knowledge
    simplified: bool
    shapes: tuple[tuple[str, Any], ...]  # of the symbolic arguments: a tuple of sizes, or one number

    @property
    def is_complete(self) -> bool:
        return self.relied_on is self.known.guards

    def symbols(self) -> dict[str, Any]:
        """Each input is a variable of its own: a symbol, where it is the first to hold that symbol."""
        named: dict[str, Any] = {}
        for index, argument in enumerate(self.inputs):
            first = argument.expr.is_Symbol and argument.expr not in named.values()
            kind = {"integer": True} if argument.expr.is_integer else {"real": True}
            named.setdefault(argument.name, argument.expr if first else sympy.Symbol(f"input{index}", **kind))
        return named

    def read_back(self) -> list[Term]:
        """All that is checked of the inputs, as terms over `symbols()`."""
        lookup = {name: BRIDGE.term(symbol) for name, symbol in (dict(self.aliases) | self.symbols()).items()}
        checked = [read_python(text, lookup.get, GUARD_FUNCTIONS) for text in self.printed]
        for argument in self.inputs:
            if self.simplified or argument.in_tensor_guard:
                checked.append(terms.eq(lookup[argument.name], BRIDGE.term(argument.stated)))
            if self.simplified and (bounds := self.known.ranges.get(argument.stated)) and bounds.lower == 2:
                checked.append(terms.ge(lookup[argument.name], 2))
        return checked

    def obligations(self) -> Iterator[Obligation]:
        named, checked = self.symbols(), self.read_back()
        given = self._given(named)
        symbol_of = {BRIDGE.name(s): s for s in (*named.values(), *dict(self.aliases).values())}
        lines = {line: frozenset(symbol_of[name] for name in terms.variables(line)) for line in checked}
        mentions = Counter(symbol for symbols in lines.values() for symbol in symbols)
        # A line that only defines one stride says nothing about the other inputs.
        defined = {s for s in named.values() if mentions[s] == 1} - symbols_in(i.expr for i in self.inputs)
        for needed in self._needed(named):
            idle = defined - symbols_of(needed)
            literal = BRIDGE.term(needed)
            assume = (literal,) if literal in lines else tuple(t for t in lines if idle.isdisjoint(lines[t]))
            used = frozenset().union(*(lines[line] for line in assume))
            yield Obligation("equal", needed, sympy.true, given, assume, symbols=used)

    def _needed(self, named: dict[str, Any]) -> Iterator[Any]:
        yield from self.relied_on
        for argument in self.inputs:
            if named[argument.name] != argument.expr:
                yield sympy.Eq(named[argument.name], argument.expr, evaluate=False)
        for symbol in dict.fromkeys(named.values()):
            if symbol in self.known.replacements:
                yield sympy.Eq(symbol, self.known.replacements[symbol], evaluate=False)
            elif bounds := self.known.ranges.get(symbol):
                ends = zip(plain_range(bounds), (sympy.Ge, sympy.Le), strict=True)
                yield from (
                    relation(symbol, end, evaluate=False) for end, relation in ends if end is not None
                )

    def _given(self, named: dict[str, Any]) -> Knowledge:
        """What holds without these guards: asserts, guards not asked for, and facts about other symbols."""
        known, asked, own = self.known, set(self.relied_on), set(named.values())
        hints = {symbol: value(hint, {}) for symbol, hint in known.hints.items() if hint.is_Number}
        hinted = [each for each in self.inputs if symbols_of(each.expr) <= hints.keys()]
        return replace(
            known,
            ranges={symbol: bounds for symbol, bounds in known.ranges.items() if symbol not in own},
            replacements={symbol: expr for symbol, expr in known.replacements.items() if symbol not in own},
            divisible=frozenset(),
            guards=tuple(guard for guard in known.guards if guard not in asked),
            hints=hints | {named[each.name]: value(each.expr, hints) for each in hinted},
        )

    def reproduce(self, obligation: Obligation, script: Script) -> Reproduction:
        script.environment(self.known)
        named = self.symbols()
        inputs = [
            each for each in self.inputs if {named[each.name], *symbols_of(each.expr)} <= script.point.keys()
        ]
        local = script.imported("torch._dynamo.source", "LocalSource")
        node = script.imported("torch.fx.experimental.sym_node", "SymNode")
        no_hint = script.imported("torch.fx.experimental.sym_node", "_NO_HINT")
        script.add("import torch")
        nodes, spelled = [], []
        for index, argument in enumerate(inputs):
            wrapper, pytype = ("SymInt", "int") if argument.expr.is_integer else ("SymFloat", "float")
            nodes.append(f"torch.{wrapper}({node}({script.source(argument.expr)}, env, {pytype}, {no_hint}))")
            spelled.append(f"'t{index}': {script.source(named[argument.name])}")
        placeholders = script.define("placeholders", f"[{', '.join(nodes)}]")
        spelling = script.define("spelling", f"{{{', '.join(spelled)}}}")
        needed = script.define("needed", script.source(obligation.before))
        ask = (
            f"sources = [{local}(name) for name in {spelling}]\n"
            f"return env.produce_guards({placeholders}, sources, lambda source: source.local_name)"
        )
        return Reproduction(ask, _TOO_WEAK.format(spelled=spelling, needed=needed))


def _produce_guards(
    env: Any, placeholders: Sequence[Any], sources: Sequence[Any], *_: Any, **options: Any
) -> Finish:
    def finish(languages: Sequence[Any]) -> Decision | None:
        written = dict(zip(options.get("langs", ("python",)), languages, strict=False))
        if "python" not in written:
            return None
        known, ignore_static = knowledge_of(env), options.get("ignore_static", True)
        names = [f"L[{source!r}]" if isinstance(source, str) else source.name for source in sources]
        arguments = list(zip(names, placeholders, strict=True))
        inputs = tuple(
            Input(name, _unreplaced(number), stated, ignore_static and of_tensor and stated.is_number)
            for argument in arguments
            for name, number, of_tensor in _numbers(*argument)
            if isinstance(number, torch.SymInt | torch.SymFloat)
            or (isinstance(number, int | float) and not (ignore_static and of_tensor))
            for stated in [sympy.sympify(number)]
        )
        shapes = tuple((name, shape) for name, holder in arguments if (shape := _symbolic_shape(holder)))
        aliases = tuple((found[0].name, symbol) for symbol, found in env.var_to_sources.items() if found)
        asked = options.get("guards")
        relied_on = known.guards if asked is None else tuple(guard.expr for guard in asked)
        printed = tuple(written["python"].exprs)
        return Guards(printed, inputs, aliases, relied_on, known, options.get("_simplified", False), shapes)

    return finish


def _numbers(name: str, holder: Any) -> Iterator[tuple[str, Any, bool]]:
    """The numbers in one argument, as guards spell them, and whether they belong to a tensor."""
    if not hasattr(holder, "stride"):
        yield name, holder, False
        return
    yield from ((f"{name}.size()[{axis}]", size, True) for axis, size in enumerate(holder.size()))
    if getattr(holder, "layout", torch.strided) is torch.strided or is_traceable_wrapper_subclass(holder):
        yield from ((f"{name}.stride()[{axis}]", step, True) for axis, step in enumerate(holder.stride()))
        yield f"{name}.storage_offset()", holder.storage_offset(), True
    if is_traceable_wrapper_subclass(holder):
        for attribute in holder.__tensor_flatten__()[0]:
            yield from _numbers(f"{name}.{attribute}", getattr(holder, attribute))


def _unreplaced(number: Any) -> Any:
    return sympy.sympify(number.node._expr if hasattr(number, "node") else number)


def _symbolic_shape(holder: Any) -> Any:
    if isinstance(holder, torch.SymInt):
        return _unreplaced(holder)
    sizes = holder.size() if isinstance(holder, torch.Tensor) else ()
    shape = tuple(map(_unreplaced, sizes))
    return shape if symbols_in(shape) else None


HOOKS = (Hook(SYMBOLIC_SHAPES, "ShapeEnv.produce_guards_verbose", "guard", _produce_guards),)
