"""Piles: narrow ranges of the target that hold far more rows than their surroundings.

The kernels move with μ(x) and τ(x), so they cannot draw a sharp peak at a fixed y. A pile is
instead a class of its own, with a flat density and a probability that a classifier gives.
"""

import numpy as np
from scipy.special import kl_div

from nkc.distribution import Distribution
from nkc.models.adaptive import _target

_MOST_PILES = 8
_SEARCHED_ROWS = 20_000
# A pile's greatest width, and the width of exact ties on no lattice, in scales of the target.
_WIDEST, TIE_WIDTH = 0.05, 0.01
# In nats. The first is for a pile to be more than chance, the second to be worth another fit.
LEAST_EVIDENCE, _LEAST_GAIN_PER_ROW = 10, 0.01
_LEAST_OTHER_VALUES = 10
# A pile's log-density falls by this much for each unit of v beyond its edge at |v| = 1.
EDGE_SLOPE = 40.0
BLUR = 0.05


def find(y: np.ndarray) -> np.ndarray:
    """The ends (K, 2) of disjoint piles in y, the clearest first."""
    scale, step = _target.units(y).scale, _target.rounding_step(y)
    y, piles = np.sort(np.random.default_rng(0).permutation(y)[:_SEARCHED_ROWS]), np.empty((0, 2))
    while len(piles) < _MOST_PILES and (pile := _clearest(y, scale, step)) is not None:
        y = y[(y < pile[0]) | (y > pile[1])]
        if len(np.unique(y)) < _LEAST_OTHER_VALUES:
            break
        if not np.any((piles[:, 0] < pile[1]) & (pile[0] < piles[:, 1])):
            piles = np.vstack([piles, pile])
    return piles


def missed(piles: np.ndarray, y: np.ndarray, dist: Distribution) -> np.ndarray:
    """Which piles a model's distributions, at typical inputs, give too little mass."""
    expected = len(y) * np.diff(dist.cdf(piles[..., None]).mean(axis=2))[:, 0]
    counts = np.bincount(classes(piles, y), minlength=len(piles) + 1)[:-1]
    evidence = excess(counts, expected)
    kept = evidence > LEAST_EVIDENCE
    return kept & (evidence[kept].sum() > _LEAST_GAIN_PER_ROW * len(y))


def classes(piles: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each row's pile, or K for none."""
    inside = (piles[:, 0] <= y[:, None]) & (y[:, None] <= piles[:, 1])
    return np.c_[inside, np.ones(len(y), bool)].argmax(axis=1)


def _clearest(y: np.ndarray, scale: float, step: float) -> np.ndarray | None:
    """Scan runs of the sorted y, comparing each with the fuller of the stretches beside it."""
    best, most = None, LEAST_EVIDENCE
    for k in np.unique(np.geomspace(5, max(len(y), 5), 60).astype(int)):
        low, high = y[: max(len(y) - k + 1, 0)], y[k - 1 :]
        spread = high - low
        # Without a lattice, new rows can fall a little beyond the ones seen.
        width = spread + (step or spread * 2 / (k - 1))
        width[width < 1e-6 * scale] = TIE_WIDTH * scale
        narrow = width <= _WIDEST * scale
        edges = (low + high)[narrow, None] / 2 + width[narrow, None] * [-3.5, -0.5, 0.5, 3.5]
        left, inside, right = np.diff(np.searchsorted(y, edges)).T
        beside = (np.maximum(left, right) + 1) / 3
        evidence = excess(inside, beside) * (inside > 2 * beside)
        if evidence.max(initial=0) > most:
            best, most = edges[evidence.argmax(), 1:3], evidence.max()
    return best


def excess(count: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The Poisson log-likelihood ratio, in nats, of a count above what is expected; else 0."""
    return np.where(count > expected, kl_div(count, np.maximum(expected, 1e-9)), 0)
