"""Statements of conditional independence, and the pairs of components that each forbids.

Theorem 3 is `SoftmaxFactors.forbidden_pairs`. An array indexed [I, J] has a row for each component
of u and a column for each component of v, in the order of `Grid.subsets`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from syntope_core.arrays import Bools, Floats
from syntope_core.embeddings.cells.grid import Grid, Subset
from syntope_core.errors import InputError, excerpt, suggestion


class Variables(NamedTuple):
    """Some factors, as axes of u and of v."""

    inputs: frozenset[int] = frozenset()
    outputs: frozenset[int] = frozenset()

    def union(self, other: "Variables") -> "Variables":
        return Variables(self.inputs | other.inputs, self.outputs | other.outputs)


@dataclass(frozen=True)
class LayerFindings:
    """The energies of the pairs ⟨u_I, v_J⟩, from which every statement is judged."""

    energies: Floats  # [I, J]
    plausible: Floats  # (resamples, I, J): bootstrap draws, less their noise
    spans: dict[int, int]  # by proposition, 4 or 5: the dimension of the span that it names
    first_order: dict[tuple[int, int], Floats]  # ⟨u_i, v_j⟩ for each input and output factor
    divergence: float | None  # what imposing the statement costs, if it was imposed


@dataclass(frozen=True)
class Statement:
    """A statement such as A ⫫ B, with the pairs whose inner products it needs to vanish."""

    text: str
    a: list[str]
    b: list[str]
    forbidden: Bools  # [I, J]
    proposition: int | None  # the special case of Theorem 3 that it is

    def measure(self, energies: Floats, logits: int) -> Floats:
        """(…, 2): how far the statement is from holding, given pair energies (…, I, J).

        The first number is the share of the energy that lies in forbidden pairs. The second is the
        root mean square of that part of the logits, of which there are `logits` in all.
        """
        forbidden = energies[..., self.forbidden].sum(-1).clip(0)
        total = energies[..., 1:].sum((-2, -1))
        violation = forbidden / np.where(total > 0, total, 1)
        return np.stack([violation, np.sqrt(forbidden / logits)], axis=-1)


@dataclass(frozen=True)
class SoftmaxFactors:
    """The factors of a softmax model's inputs and outputs."""

    inputs: Grid
    outputs: Grid

    def names(self) -> dict[str, Variables]:
        """Each factor by its name. One that both sides have is named in.NAME or out.NAME."""
        both = set(self.inputs.factors) & set(self.outputs.factors)
        return {
            f"{prefix}{name}" if name in both else name: Variables(**{side: frozenset([axis])})
            for prefix, side in (("in.", "inputs"), ("out.", "outputs"))
            for axis, name in enumerate(getattr(self, side).factors)
        }

    def variables(self, names: Iterable[str]) -> Variables:
        """The factors that a user names."""
        known = self.names()
        found = Variables()
        spelt_out = {
            f"{'in' if variable.inputs else 'out'}.{name}": variable
            for name, variable in known.items()
        }
        for name in names:
            if f"in.{name}" in known:
                raise InputError(f"{name} is on both sides; write in.{name} or out.{name}")
            variable = (spelt_out | known).get(name)
            if not variable:
                raise InputError(
                    f"there is no factor {excerpt(name)} among {', '.join(known)}"
                    + suggestion(name, known)
                )
            found = found.union(variable)
        return found

    def forbidden_pairs(self, a: Variables, b: Variables) -> Bools:
        """Theorem 3: A ⫫ B given the rest exactly if ⟨u_I, v_J⟩ = 0 for all these pairs [I, J].

        They are the pairs with J not empty, where I ⊔ J meets both A and B (Equation 7).
        """
        forbidden = self._touching(a) & self._touching(b)
        forbidden[:, 0] = False  # J is empty: translating v changes no probability
        return forbidden

    def independent(self, a: list[str], b: list[str]) -> Statement:
        """The statement A ⫫ B given the rest, for the factors named in `a` and in `b`."""
        first, second = self.variables(a), self.variables(b)
        if first.inputs & second.inputs or first.outputs & second.outputs:
            raise InputError("--a and --b must not share a factor")
        forbidden = self.forbidden_pairs(first, second)
        both = first.union(second)
        proposition = None
        if not both.inputs:
            proposition = 4
        elif not both.outputs:
            proposition = 5
        return Statement(f"{', '.join(a)} ⫫ {', '.join(b)}", a, b, forbidden, proposition)

    def pairwise(self) -> Iterator[Statement]:
        """A statement of independence for every two factors."""
        return (self.independent([a], [b]) for a, b in combinations(self.names(), 2))

    def partners(self) -> list[int]:
        """For each input factor, the output factor of its name, or else the next one left."""
        inputs, outputs = self.inputs.factors, self.outputs.factors
        if len(inputs) != len(outputs):
            raise InputError(
                "Proposition 6 pairs each input factor with an output factor, but there are "
                f"{len(inputs)} and {len(outputs)}"
            )
        others = (axis for axis, name in enumerate(outputs) if name not in inputs)
        return [outputs.index(name) if name in outputs else next(others) for name in inputs]

    def disentangled(self) -> Statement:
        """Proposition 6: each input factor affects only its own output factor."""
        allowed: set[tuple[Subset, Subset]] = {((i,), (j,)) for i, j in enumerate(self.partners())}
        allowed |= {((), j) for _, j in allowed}
        forbidden = [
            [bool(j) and (i, j) not in allowed for j in self.outputs.subsets()]
            for i in self.inputs.subsets()
        ]
        return Statement("P(y|x) ∝ ∏ fᵢ(xᵢ, yᵢ)", [], [], np.array(forbidden), 6)

    def _touching(self, variables: Variables) -> Bools:
        """[I, J]: whether I ⊔ J meets the variables."""
        u_components = [not variables.inputs.isdisjoint(subset) for subset in self.inputs.subsets()]
        v_components = [
            not variables.outputs.isdisjoint(subset) for subset in self.outputs.subsets()
        ]
        touching: Bools = np.logical_or.outer(u_components, v_components)
        return touching
