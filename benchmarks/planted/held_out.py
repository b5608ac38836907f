"""A second set of faults written without sight of the fuzzer, for an unbiased measure of its power."""

from planted.faults import FUNCTIONS, PRINTERS, RANGES, SHAPES, SIZEVARS, SOLVE, Rule, Swap

# fmt: off
HELD_OUT: dict[str, Swap | Rule] = {
    # Simplifier rules
    "maximum-negative-if-one-is": Swap(FUNCTIONS, "Max._eval_is_negative", "fuzzy_and", "fuzzy_or"),
    "remainder-signed-as-the-dividend": Swap(
        FUNCTIONS, "PythonMod._eval_is_nonnegative", "self.args[1].is_positive",
        "{} or (self.args[0].is_positive and not self.args[1].is_negative)",
    ),
    "offset-between-two-quotients": Rule(
        FUNCTIONS, "FloorDiv.eval",
        "divisor.is_Integer and divisor > 1 and base.is_Add and len(base.args) == 2"
        " and base.args[0].is_Integer and isinstance(base.args[1], FloorDiv)"
        " and base.args[1].divisor.is_Integer and base.args[1].divisor > 1",
        "FloorDiv(base.args[1].base + base.args[0], base.args[1].divisor * divisor)",
    ),
    "factor-cancelled-from-a-remainder": Rule(
        FUNCTIONS, "Mod.eval",
        "q.is_Integer and p.is_Mul and p.args[0].is_Integer and 2 < p.args[0] < q and q % p.args[0] == 0",
        "Mod(p / p.args[0], q / p.args[0])",
    ),
    "lone-term-loses-its-sign": Swap(
        SHAPES, "_reduce_to_lowest_terms", "integer_coefficient(expr)",
        "int(expr.args[0]) if expr.args[0].is_Integer and expr.args[0] < -2 else {}",
    ),
    "ceiling-by-a-signed-divisor": Rule(
        FUNCTIONS, "CeilToInt.eval",
        "isinstance(number, IntTrueDiv) and not number.args[1].is_nonnegative",
        "FloorDiv(number.args[0] + number.args[1] - 1, number.args[1])",
    ),
    # Range rules
    "quotient-range-truncates": Swap(
        RANGES, "SymPyValueRangeAnalysis.floordiv", "FloorDiv(x, y)",
        "-FloorDiv(x, -y) if x.is_Integer and y.is_Integer and y < 0 < x else {}",
    ),
    "c-remainder-range-across-zero": Swap(
        RANGES, "SymPyValueRangeAnalysis.python_mod", "x.lower >= 0",
        "{} or (y.is_singleton() and 0 <= x.upper < y.lower - 1)",
    ),
    "ratio-range-across-a-pole": Swap(
        RANGES, "SymPyValueRangeAnalysis.int_truediv", "0 in b", "b.lower == 0 or b.upper == 0"
    ),
    "mask-below-a-signed-operand": Swap(
        RANGES, "SymPyValueRangeAnalysis.bitwise_and", "max(a.upper, b.upper)",
        "max(0, min(a.upper, b.upper))",
    ),
    # Solving
    "zero-product-divided-through": Swap(SOLVE, "_try_isolate_lhs", "rhs.is_zero", "False"),
    "only-the-positive-root": Rule(
        SOLVE, "_try_isolate_lhs",
        "isinstance(e, sympy.Rel) and e.lhs == thing**2 and e.rhs.is_Integer"
        " and sympy.sqrt(e.rhs).is_Integer",
        "type(e)(thing, sympy.sqrt(e.rhs))",
    ),
    "quotient-on-the-right-unmirrored": Swap(
        SOLVE, "try_solve", "mirror(expr.rhs, expr.lhs)",
        "type(expr)(expr.rhs, expr.lhs) if isinstance(expr.rhs, FloorDiv) and expr.lhs.is_Symbol else {}",
    ),
    "bound-by-a-product-substituted": Swap(
        SHAPES, "ShapeEnv._maybe_guard_rel", "not isinstance(expr, sympy.Eq)",
        "{} and not (isinstance(expr, (sympy.Le, sympy.Ge)) and len(free) == 3"
        " and free[1] * free[2] in expr.args and free[0] in expr.args)",
    ),
    # Implications
    "nonzero-quotient-is-positive": Swap(
        SHAPES, "ShapeEnv.get_implications", "add_expr(e)",
        "({}, isinstance(e, sympy.Ne) and 0 in e.args and isinstance(e.lhs + e.rhs, FloorDiv)"
        " and add_expr(sympy.Lt(0, e.lhs + e.rhs, evaluate=False)))",
    ),
    "never-just-below-a-maximum": Swap(
        SHAPES, "ShapeEnv.get_implications", "sympy.Ne(e.lhs, e.rhs, evaluate=False)",
        "sympy.Ne(e.lhs, e.rhs - 1, evaluate=False) if e.has(Max) and e.rhs.is_integer else {}",
    ),
    # Guard emission
    "one-guard-for-each-left-side": Swap(
        SHAPES, "ShapeEnv.produce_guards_verbose", "expr in issued",
        "{} or (expr.is_Relational and not expr.lhs.is_number"
        " and any(type(seen) is type(expr) and seen.lhs == expr.lhs for seen in issued))",
    ),
    "either-end-of-a-narrowed-range": Swap(
        SHAPES, "ShapeEnv.produce_guards_verbose", "sympy.And(*bounds, evaluate=False)",
        "sympy.Or(*bounds, evaluate=False) if len(bounds) == 2 and r.lower > 8 else {}",
    ),
    # Printers
    "bare-product-in-a-power": Swap(
        PRINTERS, "PythonPrinter._print_PowByNatural", "PRECEDENCE['Pow']", "PRECEDENCE['Add']"
    ),
    "bare-or-under-and": Swap(PRINTERS, "PythonPrinter._print_And", "precedence(expr)", "PRECEDENCE['Xor']"),
    "cpp-halves-away-from-zero": Rule(
        PRINTERS, "CppPrinter._print_RoundToInt", "True", "'std::lround(' + self._print(expr.args[0]) + ')'"
    ),
    # Inductor's index rules
    "wide-stride-taken-as-aligned": Swap(
        SIZEVARS, "SizeVarAllocator._simplify_with_ranges", "safe_gcd(m[rest], divisor)",
        "divisor if divisor.is_Integer and m[rest].is_Mul and m[rest].as_coeff_Mul()[0] > divisor else {}",
    ),
    "long-loop-one-short": Swap(
        SIZEVARS, "SizeVarAllocator._simplify_with_ranges", "max(0, v - 1)", "{} - int(bool(v > 16))"
    ),
    "joined-across-the-wrong-divisor": Swap(
        SIZEVARS, "_join_dimensions_cached",
        "ModularIndexing(m1[base], m1[divisor] * m1[mod1], mod2)",
        "ModularIndexing(m1[base], m1[mod1], mod2)",
    ),
}
# fmt: on
