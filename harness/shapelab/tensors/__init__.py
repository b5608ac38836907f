"""Tensor metadata and the operations on it, concrete or symbolic."""
