"""The same questions, put to PyTorch's `migrate_gradual_types`.

Scripts embed this file, so it imports only torch. A shape is None for `Dyn`, or has None for each `Dyn`
dimension.
"""

from collections.abc import Callable, Sequence
from typing import Any

from torch import fx, nn
from torch.fx.experimental.migrate_gradual_types import transform_to_z3 as encoding
from torch.fx.experimental.migrate_gradual_types.constraint import BinConstraintT, TVar
from torch.fx.experimental.migrate_gradual_types.constraint_generator import ConstraintGenerator
from torch.fx.experimental.migrate_gradual_types.operation import op_precision
from torch.fx.experimental.migrate_gradual_types.z3_types import D, tensor_type, z3
from torch.fx.tensor_type import Dyn, TensorType

RANKS = (1, 2, 3, 4)


class Declined(Exception):
    """PyTorch's implementation has no rule for something in the model, or its solver gave up."""


class Peer:
    """PyTorch's constraints for one model. They are slow to encode, so the input types are added apart."""

    def __init__(self, model: nn.Module, seconds: float = 2.0) -> None:
        self._seconds = seconds
        self._dimensions: dict[int, int] = {}
        try:
            graph_module = fx.symbolic_trace(model)
            generator = ConstraintGenerator(graph_module)
            constraints, self._counter = generator.generate_constraints(0)
            self._formula = self._encoded(constraints)
        except Exception as error:  # it declines with every kind, from AssertionError to KeyError
            raise Declined(f"{type(error).__name__}: {error}") from error
        results = graph_module.graph.output_node().args[0]
        self._inputs, self._outputs = (
            [generator.symbol_dict.get(node) for node in nodes]
            for nodes in (
                graph_module.graph.find_nodes(op="placeholder"),
                results if isinstance(results, tuple | list) else [results],
            )
        )

    def _encoded(self, constraint: Any) -> Any:
        simple, counter = encoding.iterate_till_fixed_point(constraint, self._counter)
        formula, self._counter = encoding.transform_to_z3(simple, counter, self._dimensions)
        return formula

    def _solve(self, shapes: Sequence[Any], *facts: Any) -> Any:
        # A new solver each time, as PyTorch itself does: z3 skips its preprocessing when used incrementally.
        solver = z3.Solver()
        solver.set(timeout=int(self._seconds * 1000))
        solver.add(self._formula, *facts)
        for variable, shape in zip(self._inputs, shapes, strict=True):
            if shape is not None:
                if len(shape) not in RANKS:
                    raise Declined(f"there is no type of rank {len(shape)}")
                given = TensorType([Dyn if size is None else size for size in shape])
                solver.add(self._encoded(BinConstraintT(given, variable, op_precision)))
        verdict = solver.check()
        if verdict == z3.unknown:
            raise Declined(solver.reason_unknown())
        return solver.model() if verdict == z3.sat else None

    def well_typed(self, shapes: Sequence[Any]) -> bool:
        return self._solve(shapes) is not None

    def migrate(
        self, shapes: Sequence[Any], where: Callable[..., Sequence[Any]] = lambda *sizes: ()
    ) -> tuple[list[Any], list[Any]] | None:
        """Static inputs and the outputs for them. `where` gives conditions on the sizes of the inputs."""
        sizes = [[z3.Int(f"size_{n}_{dim}") for dim in range(max(RANKS))] for n in range(len(shapes))]
        facts = [size >= 1 for own in sizes for size in own]
        for variable, own in zip(self._inputs, sizes, strict=True):
            types = (
                getattr(tensor_type, f"tensor{rank}")(*(D(1, size) for size in own[:rank])) for rank in RANKS
            )
            facts.append(z3.Or([_constant(variable) == static for static in types]))
        found = self._solve(shapes, *facts, *where(*sizes))
        if found is None:
            return None
        return [_shape(found, v) for v in self._inputs], [_shape(found, v) for v in self._outputs]


def _constant(variable: Any) -> Any:
    return z3.Const(variable.tvar, tensor_type)


def _shape(found: Any, variable: Any) -> list[int] | None:
    """The sizes of a type in a solution, or None if it is not static."""
    dims = found.eval(_constant(variable), True).children() if isinstance(variable, TVar) else []
    if not dims or not all(dim.num_args() == 2 and dim.arg(0).as_long() for dim in dims):
        return None
    return [dim.arg(1).as_long() for dim in dims]
