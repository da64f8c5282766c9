"""What one target column shows before training: its scale, its skew and its rounding."""

from typing import NamedTuple

import numpy as np

from nkc._distributions.discrete import Lattice
from nkc._distributions.warp import Warp
from nkc.models.adaptive._rows import Rows

# The 5% to 95% range of a standard normal.
NORMAL_RANGE = 3.29
HEAVY_TIES = 0.2

_FEW_VALUES = 20
# How much further the 95% quantile lies from the median than the 5% quantile does.
_SKEWED = 1.5
# The 99% range over the 90% range: 1.6 for a normal, and 2.5 for a Student-t with ν = 3.
_HEAVY = 2.4
# A logarithm holds up to this many times the largest target.
_HEADROOM = 3


class Units(NamedTuple):
    """``least_scale`` is the floor of τ, as a multiple of ``scale``."""

    location: float
    scale: float
    least_scale: float


def units(y: np.ndarray, ties_shrink: bool = True) -> Units:
    """A robust location and scale. Ties shrink τ without limit only under a density."""
    # Order statistics, so that a single wild value cannot reach the scale of even a tiny table.
    low = np.quantile(y, 0.05, method="higher")
    high = np.quantile(y, 0.95, method="lower")
    scale, least = (high - low) / NORMAL_RANGE, 1e-4
    pile, share = commonest(y)
    if share >= HEAVY_TIES or not scale:
        # The other rows must stay within the kernels' reach.
        reach = np.quantile(np.abs(y[y != pile] - pile), 0.9, method="lower")
        scale = max(scale, reach / NORMAL_RANGE)
        least = reach / 10 / scale if ties_shrink else least
    return Units(float(np.median(y)), float(scale), float(least))


def commonest(y: np.ndarray) -> tuple[float, float]:
    """The value, and its share of the rows, which counts as 0 below five rows."""
    values, counts = np.unique(y, return_counts=True)
    return values[counts.argmax()], counts.max() / len(y) if counts.max() >= 5 else 0.0


def candidate_warp(rows: Rows, lattice: Lattice | None) -> Warp | None:
    """A logarithm for a skewed target of one sign, or an asinh for heavy tails to either side."""
    y = rows.y
    if y.min() >= 0 or y.max() <= 0:
        size = np.abs(y)
        low, median, high = np.quantile(size, [0.05, 0.5, 0.95])
        if high - median > _SKEWED * (median - low) or not rows.exact.all():
            smallest = size[size > 0].min()
            # With no zero among the targets, the knee lies so far down that none is predicted.
            knee = lattice.step if lattice else smallest if size.min() == 0 else smallest / 1000
            return Warp(0.0, float(knee), _HEADROOM * float(size.max()))
    location, scale, _ = units(y)
    if not lattice and np.ptp(np.quantile(y, [0.005, 0.995])) > _HEAVY * NORMAL_RANGE * scale:
        return Warp(location, scale, float(np.abs(y - location).max()))
    return None


def lattice_of(y: np.ndarray) -> Lattice | None:
    """For counts, and for a few evenly spaced values such as ratings. Round prices are neither."""
    values = np.unique(y)
    if len(values) < 2:
        return None
    if (step := rounding_step(y)) and len(values) <= min(_FEW_VALUES, len(y) / 5):
        k = (values - values[0]) / step
        if np.abs(k - k.round()).max() < 1e-8 and len(values) > 0.6 * k[-1]:
            return Lattice(float(values[0]), float(f"{step:.15g}"))
    if np.all(values % 1 == 0) and np.abs(values).max() < 1e9 and rounding(y).max() < 50:
        return Lattice(0.0, 1.0) if np.gcd.reduce(np.diff(values).astype(np.int64)) == 1 else None
    return None


def rounding(y: np.ndarray) -> np.ndarray:
    """The step to which each value seems to have been rounded, or 0.

    People round some values more coarsely than others. Such a step, 1 or 5 times a power of ten,
    shows by holding far more than its share of the multiples of the step below it.
    """
    values, counts = np.unique(y, return_counts=True)
    if len(values) < 2:
        return np.zeros(len(y))
    step, scale = rounding_step(y), units(y).scale
    widths = np.full(len(y), step)
    # A point mass is no evidence, so the two commonest values are left out.
    counts[np.argsort(counts)[-2:]] = 0
    for coarse in np.outer(10.0 ** (np.floor(np.log10(scale)) + np.arange(-4, 1)), [1, 5]).flat:
        fine = max(step, coarse / (5 if f"{coarse:e}"[0] == "5" else 2))
        hits, among = (counts[_multiples(values, size)] for size in (coarse, fine))
        chance, tries = fine / coarse, max(among.sum(), 1)
        surplus = hits.sum() / tries - chance
        if chance < 1 and (hits > 1).sum() >= 4 and surplus > max(0.2, 2.5 / np.sqrt(tries)):
            widths[_multiples(y, coarse)] = coarse
    return widths


def _multiples(y: np.ndarray, step: float) -> np.ndarray:
    return np.abs(y / step - np.round(y / step)) < 1e-9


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
