"""PyTorch's `migrate_gradual_types` as a checker for the oracle. Scripts embed this file."""

from collections.abc import Sequence
from typing import Any

from shapelab.pytorch.fx.peer import Declined, Peer


class PeerChecker:
    """Raises `Declined` if PyTorch has no answer for the first types that it is asked about."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._peers: dict[str, Peer] = {}

    def _ask(self, shapes: Sequence[Any], question: Any) -> Any:
        try:
            if repr(shapes) not in self._peers:
                self._peers[repr(shapes)] = Peer(self._model, shapes)
            return question(self._peers[repr(shapes)])
        except Declined:
            if not self._peers:
                raise
            return None

    def well_typed(self, shapes: Sequence[Any]) -> Any:
        return self._ask(shapes, Peer.well_typed)

    def migrate(self, shapes: Sequence[Any], least: int) -> Any:
        def where(*sizes: Any) -> list[Any]:
            pairs = zip(shapes, sizes, strict=True)
            return [
                own[dim] >= least
                for shape, own in pairs
                for dim, size in enumerate(shape or ())
                if size is None
            ]

        return self._ask(shapes, lambda peer: peer.migrate(where) or False)
