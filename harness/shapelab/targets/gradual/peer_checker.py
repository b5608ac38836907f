"""PyTorch's `migrate_gradual_types` as a checker for the oracle. Scripts embed this file."""

from collections.abc import Sequence
from typing import Any

from shapelab.pytorch.fx.peer import Declined, Peer


class PeerChecker:
    """Making one raises `Declined` if PyTorch has no rule for something in the model."""

    def __init__(self, model: Any) -> None:
        self._peer = Peer(model)

    def well_typed(self, shapes: Sequence[Any]) -> bool | None:
        try:
            return self._peer.well_typed(shapes)
        except Declined:
            return None

    def migrate(self, shapes: Sequence[Any], least: int) -> Any:
        def where(*sizes: Any) -> list[Any]:
            dims = (
                pair
                for shape, own in zip(shapes, sizes, strict=True)
                for pair in zip(shape or (), own, strict=False)
            )
            return [variable >= least for size, variable in dims if size is None]

        try:
            return self._peer.migrate(shapes, where) or False
        except Declined:
            return None
