"""What one target column shows before training: its scale, its rounding and its piles."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# The 5% to 95% range of a standard normal.
NORMAL_RANGE = 3.29

_HEAVY_TIES = 0.2


class Data(NamedTuple):
    """Scaled X (n, dx), y (n,), and weights (n,) of mean 1."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Data":
        weights = self.weights[rows]
        return Data(self.X[rows], self.y[rows], weights / weights.mean())


@dataclass(frozen=True)
class Target:
    """``least_scale`` is the floor of τ as a multiple of ``scale``; the rest are in y's units."""

    location: float
    scale: float
    step: float
    least_scale: float
    pile: float
    pile_share: float

    @property
    def heavily_tied(self) -> bool:
        return self.pile_share >= _HEAVY_TIES


def describe(y: np.ndarray) -> Target:
    values, counts = np.unique(y, return_counts=True)
    pile, share = values[counts.argmax()], counts.max() / len(y) if counts.max() >= 5 else 0.0
    # Order statistics, so that a single wild value cannot reach the scale of even a tiny table.
    low = np.quantile(y, 0.05, method="higher")
    high = np.quantile(y, 0.95, method="lower")
    scale, least = (high - low) / NORMAL_RANGE, 1e-4
    if share >= _HEAVY_TIES or not scale:
        # A pile would shrink τ without limit, and leave the other rows beyond the kernels' reach.
        reach = np.quantile(np.abs(y[y != pile] - pile), 0.9, method="lower")
        scale = max(scale, reach / NORMAL_RANGE)
        least = reach / 10 / scale
    return Target(float(np.median(y)), scale, rounding_step(y), least, float(pile), float(share))


def rounding_step(y: np.ndarray) -> float:
    """The step of the lattice that y was rounded to, or 0 if ties reveal none."""
    values = np.unique(y)
    gaps = np.diff(values)
    # Arithmetic on rounded numbers leaves twins that differ in their last digits.
    gaps = gaps[gaps > 1e-12 * np.abs(values[1:]) + 1e-9 * np.quantile(gaps, 0.75)]
    if not 0 < len(gaps) < 0.95 * len(y):
        return 0.0
    for step in np.quantile(gaps, [0.5, 0.1], method="lower"):
        multiples = gaps / step
        on_lattice = (multiples > 0.5) & (np.abs(multiples - multiples.round()) < 0.02)
        if on_lattice.mean() >= 0.85:
            return float(step)
    return 0.0
