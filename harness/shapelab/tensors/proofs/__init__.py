"""Claims that each view op reaches the storage elements that its definition names."""

from shapelab.tensors.proofs.exhaustive import all_view_claims

__all__ = ["all_view_claims"]
