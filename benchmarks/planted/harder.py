"""Faults written without sight of the fuzzer. It has since been changed with them in view."""

from planted.faults import FUNCTIONS, PRINTERS, RANGES, SHAPES, SIZEVARS, SOLVE, Rule, Swap

# fmt: off
HARDER: dict[str, Swap | Rule] = {
    # Simplifier rules
    "quotient-by-a-difference": Swap(
        FUNCTIONS, "FloorDiv._eval_is_nonnegative", "q.is_nonnegative", "{} or q.is_Add"
    ),
    "multiples-of-a-signed-term": Swap(
        FUNCTIONS, "MinMaxBase._collapse_known_multiplicative_terms",
        "a_term.is_nonnegative", "not a_term.is_nonpositive",
    ),
    "clamp-of-width-one": Swap(FUNCTIONS, "MinMaxBase._collapse_arguments", "a0 < T", "a0 <= T + 1"),
    "quotient-of-the-last-remainder": Rule(
        FUNCTIONS, "FloorDiv.eval",
        "isinstance(base, (Mod, PythonMod)) and divisor.is_Integer and divisor > 1"
        " and base.args[1] == divisor + 1",
        "S.Zero",
    ),
    "halves-round-up": Rule(
        FUNCTIONS, "RoundToInt.eval",
        "isinstance(number, IntTrueDiv) and number.args[1].is_Integer and number.args[1] > 0",
        "FloorDiv(2 * number.args[0] + number.args[1], 2 * number.args[1])",
    ),
    "cofactor-of-another-base": Swap(SHAPES, "ShapeEnv.simplify", "base == base1", "True"),
    # Range rules
    "and-of-negatives": Swap(
        RANGES, "SymPyValueRangeAnalysis.bitwise_and", "-(1 << int(-lower - 1).bit_length())", "lower"
    ),
    "range-of-one-period": Swap(
        RANGES, "SymPyValueRangeAnalysis.mod",
        "c_div(x.lower, y_val) == c_div(x.upper, y_val)",
        "{} or (x.lower > 0 and x.upper == x.lower + y_val)",
    ),
    "product-across-zero": Swap(
        RANGES, "SymPyValueRangeAnalysis.mul",
        "ValueRanges.coordinatewise_monotone_map(a, b, _keep_float(safe_mul))",
        "ValueRanges({0}.lower, a.upper * b.upper)"
        " if a.is_int and b.is_int and a.lower < 0 < a.upper and b.lower < 0 < b.upper else {0}",
    ),
    "ceiling-range-rounds": Swap(
        RANGES, "SymPyValueRangeAnalysis.ceil_to_int",
        "sympy.functions.elementary.integers.ceiling", "RoundToInt",
    ),
    # Solving
    "solved-through-a-negative-divisor": Swap(
        SOLVE, "_try_isolate_lhs", "e.lhs.divisor.is_positive", "e.lhs.divisor.is_nonzero"
    ),
    "at-least-a-negative-quotient": Swap(
        SOLVE, "_try_isolate_lhs", "isinstance(e, sympy.Ge)", "{} and not e.rhs.is_negative"
    ),
    "wrong-end-of-a-maximum": Swap(
        SHAPES, "ShapeEnv._refine_ranges",
        "rhs_vr.upper - int(isinstance(r_expr, sympy.Lt))",
        "max(lower, rhs_vr.lower) if rhs.has(Max) and rhs_vr.lower.is_Integer else {}",
    ),
    "either-taken-for-both": Swap(
        SHAPES, "ShapeEnv._maybe_guard_rel", "isinstance(expr, sympy.And)",
        "{} or (isinstance(expr, sympy.Or) and all(isinstance(arg, sympy.Eq) for arg in expr.args))",
    ),
    # Implications
    "gap-between-floats": Swap(
        SHAPES, "ShapeEnv.get_implications", "e.lhs.is_integer and e.rhs.is_integer", "True"
    ),
    "negated-bound-on-a-remainder": Swap(
        SHAPES, "ShapeEnv.get_implications", "sympy.Not(expr)",
        "sympy.Ge(*expr.args, evaluate=False)"
        " if isinstance(e, sympy.Le) and isinstance(expr, sympy.Le) and expr.has(Mod, PythonMod)"
        " and len(expr.free_symbols) > 1 else {}",
    ),
    # Guard emission
    "lost-negative-lower-bound": Swap(
        SHAPES, "ShapeEnv.produce_guards_verbose", "r.lower not in (-sympy.oo, -int_oo)",
        "{} and r.lower >= 0",
    ),
    "lost-derived-input": Swap(
        SHAPES, "ShapeEnv.produce_guards_verbose", "input_guards.append((source, s))",
        "None if s.is_Add and len(s.free_symbols) > 1 else {}",
    ),
    # Printers
    "bare-xor-under-and": Swap(
        PRINTERS, "ExprPrinter._print_BitwiseFn_bitwise_and",
        "PRECEDENCE['BitwiseAnd']", "PRECEDENCE['BitwiseOr']",
    ),
    "floor-printed-as-truncation": Rule(
        PRINTERS, "PythonPrinter._print_FloorToInt",
        "not expr.args[0].is_negative", "self._print_TruncToInt(expr)",
    ),
    "cpp-remainder-by-a-power-of-two": Rule(
        PRINTERS, "CppPrinter._print_PythonMod",
        "expr.args[1] in (8, 16, 32, 64)", "'(' + self._print_Mod(expr) + ')'",
    ),
    # Inductor's index rules
    "negative-index-below-the-divisor": Swap(
        SIZEVARS, "SizeVarAllocator._simplify_with_ranges",
        "statically_known(base >= 0) and statically_known(base < divisor)",
        "statically_known(base < divisor)",
    ),
    "inner-divisor-forgotten": Swap(
        SIZEVARS, "SizeVarAllocator._simplify_with_ranges", "d1 * divisor", "divisor"
    ),
    "joined-quotient-unscaled": Swap(
        SIZEVARS, "_join_dimensions_cached",
        "m1[scale] * FloorDiv(m1[base], m1[divisor])", "FloorDiv(m1[base], m1[divisor])",
    ),
}
# fmt: on
