"""Which nodes to pair, and which of them the results blame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from gpu_doctor.core.outliers import FAIL_BELOW

Pair = tuple[int, int]


def ring_rounds(nodes: Sequence[int]) -> list[list[Pair]]:
    """Each node meets its two neighbours, in at most three rounds however many there are."""
    pairs = list(zip(nodes, [*nodes[1:], *nodes[:1]], strict=True))[: len(nodes) if len(nodes) > 2 else len(nodes) - 1]
    odd_one = [pairs.pop()] if len(nodes) > 2 and len(nodes) % 2 else []
    return [each for each in (pairs[::2], pairs[1::2], odd_one) if each]


@dataclass
class Results:
    speeds: list[tuple[Pair, float]] = field(default_factory=list)  # 0 for a pair that failed

    @property
    def usual(self) -> float:
        """The upper quartile, since one bad node spoils two pairs."""
        ordered = sorted(speed for _, speed in self.speeds if speed)
        return ordered[3 * len(ordered) // 4] if ordered else 0

    def best_of(self, node: int) -> float:
        return max((speed for pair, speed in self.speeds if node in pair), default=0)

    def suspects(self, nodes: Sequence[int]) -> list[int]:
        least = FAIL_BELOW * self.usual
        cleared = {node for pair, speed in self.speeds if speed and speed >= least for node in pair}
        return [node for node in nodes if node not in cleared]

    def retrials(self, nodes: Sequence[int]) -> list[list[Pair]]:
        """Each suspect meets a good node, which clears one that only lay between two bad ones."""
        suspects = self.suspects(nodes)
        good = [node for node in nodes if node not in suspects]
        return (
            [list(zip(good, suspects[start:], strict=False)) for start in range(0, len(suspects), len(good))]
            if good
            else []
        )
