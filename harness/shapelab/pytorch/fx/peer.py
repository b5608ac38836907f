"""The same questions, put to PyTorch's `migrate_gradual_types`.

Scripts embed this file, so it imports only torch. A shape is None for `Dyn`, or has None for each `Dyn`
dimension.
"""

from collections.abc import Callable, Sequence
from typing import Any

from torch import fx, nn
from torch.fx.experimental.migrate_gradual_types import transform_to_z3 as encoding
from torch.fx.experimental.migrate_gradual_types.constraint import TVar
from torch.fx.experimental.migrate_gradual_types.constraint_generator import ConstraintGenerator
from torch.fx.experimental.migrate_gradual_types.z3_types import D, tensor_type, z3
from torch.fx.tensor_type import Dyn, TensorType

RANKS = (4, 2, 3, 1)


class Declined(Exception):
    """PyTorch's implementation has no rule for something in the model, or its solver gave up."""


class Peer:
    """PyTorch's constraints for one model and its input types."""

    def __init__(self, model: nn.Module, shapes: Sequence[Any], seconds: float = 2.0) -> None:
        self._shapes = shapes
        try:
            graph_module = fx.symbolic_trace(model)
            inputs = graph_module.graph.find_nodes(op="placeholder")
            for node, shape in zip(inputs, shapes, strict=True):
                node.type = Dyn if shape is None else TensorType([Dyn if d is None else d for d in shape])
            generator = ConstraintGenerator(graph_module)
            constraints, counter = encoding.iterate_till_fixed_point(*generator.generate_constraints(0))
            formula, _ = encoding.transform_to_z3(constraints, counter, {})
        except Exception as error:  # it declines with every kind, from AssertionError to KeyError
            raise Declined(f"{type(error).__name__}: {error}") from error
        results = graph_module.graph.output_node().args[0]
        self._inputs, self._outputs = (
            [_constant(generator.symbol_dict.get(node)) for node in nodes]
            for nodes in (inputs, results if isinstance(results, tuple | list) else [results])
        )
        self._formula, self._seconds = formula, seconds

    def _check(self, *facts: Any) -> bool:
        # A new solver each time, as PyTorch itself does: z3 skips its preprocessing when used incrementally.
        self._solver = z3.Solver()
        self._solver.set(timeout=int(self._seconds * 1000))
        self._solver.add(self._formula, *facts)
        verdict = self._solver.check()
        if verdict == z3.unknown:
            raise Declined(self._solver.reason_unknown())
        return bool(verdict == z3.sat)

    def well_typed(self) -> bool:
        return self._check()

    def migrate(
        self, where: Callable[..., Sequence[Any]] = lambda *sizes: ()
    ) -> tuple[list[Any], list[Any]] | None:
        """Static inputs and the outputs for them. `where` gives conditions on the sizes of the inputs."""
        choices = []
        for argument, (constant, shape) in enumerate(zip(self._inputs, self._shapes, strict=True)):
            forms = []
            for rank in RANKS if shape is None else [len(shape)]:
                if rank not in RANKS:
                    raise Declined(f"there is no type of rank {rank}")
                sizes = [z3.Int(f"size_{argument}_{dim}") for dim in range(rank)]
                static = getattr(tensor_type, f"tensor{rank}")(*(D(1, size) for size in sizes))
                unknown = [size for dim, size in enumerate(sizes) if shape is None or shape[dim] is None]
                forms.append(z3.And(constant == static, *(size >= 1 for size in unknown)))
            choices.append(z3.Or(forms))
        sizes = [[z3.Int(f"size_{argument}_{dim}") for dim in range(4)] for argument in range(len(choices))]
        if not self._check(*choices, *where(*sizes)):
            return None
        found = self._solver.model()
        return [_shape(found, c) for c in self._inputs], [_shape(found, c) for c in self._outputs]


def _constant(symbol: Any) -> Any:
    return z3.Const(symbol.tvar, tensor_type) if isinstance(symbol, TVar) else None


def _shape(found: Any, constant: Any) -> list[int] | None:
    """The sizes of a type in a solution, or None if it is not static."""
    dims = [] if constant is None else found.eval(constant, model_completion=True).children()
    if not dims or not all(dim.num_args() == 2 and dim.arg(0).as_long() for dim in dims):
        return None
    return [dim.arg(1).as_long() for dim in dims]
