"""Scores of n predicted distributions against n observed targets."""

import numpy as np
from numpy.typing import ArrayLike

from nkc._arrays import Seed, generator
from nkc._checks import check_fraction
from nkc.distribution import Distribution


def observed(dist: Distribution, y: ArrayLike) -> np.ndarray:
    """One finite target for each row. A column is flattened: it would broadcast to n × n."""
    targets = np.asarray(y, dtype=float)
    if targets.ndim == 2 and targets.shape[1] == 1:
        targets = targets[:, 0]
    if targets.shape != (wanted := (len(dist), *dist._event_shape)):
        raise ValueError(f"y must have one target per row, of shape {wanted}, not {targets.shape}.")
    if not np.isfinite(targets).all():
        raise ValueError("y contains NaN or infinity.")
    return targets


def log_likelihood(dist: Distribution, y: ArrayLike) -> float:
    """The mean of log p(y|x), in nats. Higher is better."""
    return float(dist.logpdf(observed(dist, y)).mean())


def pit(dist: Distribution, y: ArrayLike, random_state: Seed = 0) -> np.ndarray:
    """The probability integral transform F(y|x), of shape ``(n,)``: uniform if calibrated.

    At a point mass F jumps, and the value is drawn uniformly from within the jump.
    """
    below, upto = jump(dist, y)
    # A stream of its own: the caller's data may have come from the same seed.
    return generator(random_state).spawn(1)[0].uniform(below, upto)


def jump(dist: Distribution, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The cdf just below each target, and at it."""
    targets = observed(dist, y)
    upto = dist.cdf(targets)
    return (upto - dist.pmf(targets)).clip(0), upto


def pinball_loss(dist: Distribution, y: ArrayLike, q: float) -> float:
    """The mean of max(q·e, (q − 1)·e), where e is y less its q-quantile. Lower is better."""
    check_fraction("q", q)
    return float(_pinball(observed(dist, y) - dist.ppf(q), q).mean())


def crps(dist: Distribution, y: ArrayLike) -> float:
    """The mean continuous ranked probability score ∫(F(t) − [y ≤ t])² dt. Lower is better.

    It is in the units of y. It equals twice the pinball loss averaged over all levels, and 100
    levels that crowd towards 0 and 1 give that to about 0.1%. A point mass is summed exactly,
    unless it is small enough to lie between two levels.
    """
    dist._need_one_target("crps")
    targets, total = observed(dist, y), 0.0
    for rows, quantiles, levels, weights in dist._slices(
        reach=4.5, count=200 if dist._has_point_masses else 100
    ):
        total += 2 * (weights * _pinball(targets[rows] - quantiles, levels)).sum()
    return float(total / len(targets))


def coverage(dist: Distribution, y: ArrayLike, confidence: float = 0.9) -> float:
    """The share of targets inside their central intervals, ends included.

    An interval that ends on a point mass holds all of it, and so more than ``confidence``.
    """
    (low, high), targets = dist.interval(confidence), observed(dist, y)
    return float(np.mean((low <= targets) & (targets <= high)))


def width(dist: Distribution, confidence: float = 0.9) -> float:
    """The mean width of the central intervals."""
    low, high = dist.interval(confidence)
    return float(np.mean(high - low))


def _pinball(error: np.ndarray, q: np.ndarray | float) -> np.ndarray:
    return np.maximum(q * error, (q - 1) * error)
