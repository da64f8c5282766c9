"""Point masses: values that rows share exactly. And the limits that a target shows by them."""

import numpy as np

from nkc._distributions.discrete import Lattice
from nkc.models.adaptive import _target
from nkc.models.adaptive._piles import LEAST_EVIDENCE, TIE_WIDTH, excess
from nkc.models.adaptive._rows import Rows

_MOST_POINTS = 12
_LEAST_SHARE = 0.005
# Rows that one would expect beyond the last value of a lattice, for it to count as the end.
_MISSED_ROWS = 20


def find(rows: Rows, lattice: Lattice | None) -> np.ndarray:
    """Values far commoner than their neighbours of the same roundness, or all of only a few."""
    y = rows.low[rows.exact]
    values, first, counts = np.unique(y, return_index=True, return_counts=True)
    if len(values) <= _MOST_POINTS:
        # The networks can draw a few values, if these are evenly spaced.
        gapless = lattice and len(values) > 0.6 * np.ptp(values) / lattice.step
        found = (counts >= 5) & (not gapless)
    else:
        widths, beside = _target.rounding(y)[first], np.ones(len(values))
        for width in np.unique(widths):
            like = np.pad(counts[widths >= width], 3, constant_values=1)
            sums = np.convolve(like, np.ones(3), "valid")
            own = widths[widths >= width] == width
            beside[widths == width] = np.maximum(sums[:-4], sums[4:])[own] / 3
        clear = (excess(counts, beside) > LEAST_EVIDENCE) & (counts > _LEAST_SHARE * len(y))
        found = (counts > 3 * beside) & (clear | (values == 0))
    return outside_intervals(values[found][np.argsort(-counts[found])], rows)[:_MOST_POINTS]


def outside_intervals(values: np.ndarray, rows: Rows) -> np.ndarray:
    """A row whose interval holds a point would belong to no one class."""
    low, high = rows.low[~rows.exact], rows.high[~rows.exact]
    return values[[not np.any((low <= value) & (value <= high)) for value in values]]


def commonest(rows: Rows) -> np.ndarray:
    values, counts = np.unique(rows.low[rows.exact], return_counts=True)
    return outside_intervals(values[np.argsort(-counts)[:_MOST_POINTS]], rows)


def cells(
    points: np.ndarray, rows: Rows, lattice: Lattice | None, bounds: np.ndarray
) -> np.ndarray:
    """The ranges (K, 2) over which a density spreads the points."""
    if lattice:
        return points[:, None] + np.array([-0.5, 0.5]) * lattice.step
    width = _target.rounding_step(rows.y) or TIE_WIDTH * _target.units(rows.y).scale
    return (points[:, None] + np.array([-0.5, 0.5]) * width).clip(*bounds)


def certain_limits(
    rows: Rows, lattice: Lattice | None, points: np.ndarray, given: np.ndarray
) -> np.ndarray:
    """The bounds given, and zero below counts, or below a target whose least is a mass at zero."""
    least = rows.low.min()
    floored = np.isinf(given[0]) and least >= 0 and bool(lattice or 0 in points)
    return _whole_cells(np.array([0 if floored else given[0], given[1]]), lattice)


def likely_limits(
    rows: Rows, lattice: Lattice | None, points: np.ndarray, certain: np.ndarray
) -> np.ndarray:
    """Narrower where no row passes a point mass, or a lattice stops short at a common value."""
    ends = np.array([rows.low.min(), rows.high.max()])
    shown = np.isin(ends, points)
    if lattice:
        for side, inwards in enumerate((lattice.step, -lattice.step)):
            last, previous = (
                np.sum(np.abs(rows.y - ends[side] - k * inwards) < lattice.step / 2) for k in (0, 1)
            )
            shown[side] |= last >= 10 and last**2 >= _MISSED_ROWS * previous
    return np.where(shown, _whole_cells(ends, lattice), certain)


def _whole_cells(bounds: np.ndarray, lattice: Lattice | None) -> np.ndarray:
    if not lattice:
        return bounds
    first, last = lattice.index(bounds) + [-1e-7, 1e-7]
    return lattice.edge(np.array([np.ceil(first) - 1, np.floor(last)]))
