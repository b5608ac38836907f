"""The normal form: polynomials over quotient atoms, and the search that refutes facts about them."""
