"""What `independence` finds at one layer. This needs no torch."""

from dataclasses import dataclass

from syntope_core.arrays import Floats


@dataclass(frozen=True)
class LayerFindings:
    """The energies of the pairs ⟨u_I, v_J⟩, from which every statement is judged."""

    energies: Floats  # [I, J]
    plausible: Floats  # (resamples, I, J): bootstrap draws, less their noise
    spans: dict[int, int]  # by proposition, 4 or 5: the dimension of the span that it names
    first_order: dict[tuple[int, int], Floats]  # ⟨u_i, v_j⟩ for each input and output factor
    divergence: float | None  # what imposing the statement costs, if it was imposed
