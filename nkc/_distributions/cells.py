"""Closed forms for a density whose logarithm is linear across a cell.

A position in the cell is a fraction u from 0 to 1, and ``rise`` is the log-density at the
right end minus that at the left. Every formula is arranged so that it cannot overflow.
"""

import numpy as np

# Below this size of rise, series replace formulas that would cancel.
_SMALL = 1e-2


def _fall(rise: np.ndarray) -> np.ndarray:
    return -1e-100 - np.abs(rise)


def mass(width: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The integral over a cell, from the log-densities at its ends."""
    fall = _fall(right - left)
    return width * np.exp(np.maximum(left, right)) * (np.expm1(fall) / fall)


def quantile(share: np.ndarray, rise: np.ndarray) -> np.ndarray:
    """The u that has this share of the cell's mass to its left."""
    fall = _fall(rise)
    from_top = np.where(rise > 0, 1 - share, share)
    with np.errstate(divide="ignore"):
        u = np.minimum(np.log1p(from_top * np.expm1(fall)) / fall, 1)
    return np.where(rise > 0, 1 - u, u)


def mean(rise: np.ndarray) -> np.ndarray:
    """E[u] = ½ + ½ coth(rise/2) − 1/rise."""
    small = np.abs(rise) < _SMALL
    safe = np.where(small, 1, rise)
    return 0.5 + np.where(small, rise / 12, 0.5 / np.tanh(safe / 2) - 1 / safe)


def variance(rise: np.ndarray) -> np.ndarray:
    """Var[u] = 1/rise² − 1/(4 sinh²(rise/2))."""
    fall = np.minimum(_fall(rise), -_SMALL)
    return (1 / fall) ** 2 - np.exp(fall) / np.expm1(fall) ** 2
