"""The engine's sympy expressions: its functions, their polynomial view, and their terms."""
