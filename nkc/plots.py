"""Pictures of predicted distributions. Each function draws on ``ax`` and returns it."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from nkc.distribution import Distribution
from nkc.evaluation.scores import pit

__all__ = ["calibration", "densities", "density_map", "fan", "modes", "pit_histogram", "regions"]

STYLE = Path(__file__).with_name("book.mplstyle")


def densities(
    dist: Distribution, y: ArrayLike | None = None, ax: Axes | None = None, **style: object
) -> Axes:
    """One curve for each row, at the points ``y`` or else over its central 99.8%."""
    ax = ax or plt.gca()
    points = np.linspace(*dist.interval(0.998), 400) if y is None else np.c_[y]
    ax.plot(points, dist.pdf(points), **style)  # type: ignore[arg-type]
    ax.set(xlabel="y", ylabel="density")
    return ax


def density_map(dist: Distribution, x: ArrayLike, y: ArrayLike, ax: Axes | None = None) -> Axes:
    """The density as shading, with row i at ``x[i]`` and the points ``y`` upwards."""
    ax, (x, dist) = ax or plt.gca(), _in_order(x, dist)
    ax.pcolormesh(x, np.ravel(y), dist.pdf(np.c_[y]), cmap="Blues", vmin=0, rasterized=True)
    ax.set(xlabel="x", ylabel="y")
    return ax


def fan(
    dist: Distribution,
    x: ArrayLike,
    levels: tuple[float, ...] = (0.5, 0.9),
    ax: Axes | None = None,
) -> Axes:
    """The median against ``x``, within the central intervals of these probabilities."""
    ax, (x, dist) = ax or plt.gca(), _in_order(x, dist)
    for rank, level in enumerate(sorted(levels, reverse=True), 1):
        shade = 0.5 * rank / len(levels)
        label = f"{level:.0%} interval"
        ax.fill_between(x, *dist.interval(level), color="C0", alpha=shade, lw=0, label=label)
    ax.plot(x, dist.ppf(0.5), color="C1", label="median")
    ax.set(xlabel="x", ylabel="y")
    return ax


def modes(dist: Distribution, x: ArrayLike, ax: Axes | None = None) -> Axes:
    """Every mode of every row against ``x``."""
    ax, (x, dist) = ax or plt.gca(), _in_order(x, dist)
    found = dist.modes()
    across = np.repeat(x, [len(row) for row in found])
    ax.plot(across, np.concatenate(found), ".", color="C1", markersize=4, label="modes")
    ax.set(xlabel="x", ylabel="y")
    return ax


def regions(pieces: list[np.ndarray], x: ArrayLike, ax: Axes | None = None) -> Axes:
    """Regions, as ``hdr`` gives them, as upright bars at ``x``."""
    ax = ax or plt.gca()
    across = np.repeat(np.ravel(x), [len(row) for row in pieces])
    ax.vlines(across, *np.vstack(pieces).T, color="C0", alpha=0.4, lw=3, label="region")
    ax.set(xlabel="x", ylabel="y")
    return ax


def pit_histogram(dist: Distribution, y: ArrayLike, bins: int = 10, ax: Axes | None = None) -> Axes:
    """Where the targets fall in their distributions. Flat is calibrated; a U is overconfident."""
    ax = ax or plt.gca()
    ax.hist(pit(dist, y), bins, range=(0, 1), density=True, color="C0", edgecolor="white")
    ax.axhline(1, color="black", ls="--", lw=1)
    ax.set(xlabel="predicted probability below the target", ylabel="relative frequency")
    return ax


def calibration(dist: Distribution, y: ArrayLike, ax: Axes | None = None) -> Axes:
    """The coverage of central intervals against the probability that they claim."""
    ax, levels = ax or plt.gca(), np.linspace(0, 1, 21)
    needed = np.abs(2 * pit(dist, y) - 1)
    ax.plot(levels, (needed <= levels[:, None]).mean(axis=1), marker=".", color="C0")
    ax.plot([0, 1], [0, 1], color="black", ls="--", lw=1)
    ax.set(xlabel="probability of the interval", ylabel="share of targets inside")
    return ax


def _in_order(x: ArrayLike, dist: Distribution) -> tuple[np.ndarray, Distribution]:
    positions = np.ravel(x)
    if len(positions) != len(dist):
        raise ValueError(
            f"x needs one value for each of the {len(dist)} rows, not {len(positions)}."
        )
    order = np.argsort(positions)
    return positions[order], dist[order]
