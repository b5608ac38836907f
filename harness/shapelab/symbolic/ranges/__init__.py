"""Value ranges: intervals, the rules that carry them through operators, and `bound_sympy`."""
