"""Choosing the form of one target's model: its point masses, piles, bounds and warp."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nkc import _splits
from nkc._distributions.discrete import Lattice
from nkc._distributions.warp import Warp
from nkc._training import one_thread
from nkc.models.adaptive import _inputs, _piles, _points, _prediction, _target, _time
from nkc.models.adaptive._rows import Rows
from nkc.models.adaptive._state import Density, Factor, Fallback, Inputs, Piles
from nkc.models.adaptive.training import _guided
from nkc.models.adaptive.training._networks import Networks, Smooth

_PROBE_ROWS = 2000
_PILOT_ROWS, _PILOT_STEPS = 5000, 300
# In nats. A logarithm keeps the target's sign, so it wins a near tie; an asinh loses one.
_NEAR_TIE = 0.02
_MEASURED_ROWS, _BALANCED_ROWS = 200, 10_000
_FALLBACK = Fallback(weight=0.0, width=1.25, decay=4.0, doubt=0.5, grace=0.05, ratio=np.inf)


class Fit(NamedTuple):
    factor: Factor
    losses: np.ndarray
    smooth: Smooth


def fit(
    networks: Networks,
    rows: Rows,
    validation: Rows | None,
    bounds: np.ndarray,
    point_masses: np.ndarray | bool,
    guided: bool,
) -> Fit:
    """``point_masses`` are the values, or True to search for them, or False for a smooth fit."""
    # The bar began with one training for each target, and every training adds its own steps.
    networks.progress.total -= networks.recipe_for(len(rows.X)).steps
    exact = rows.low[rows.exact]
    lattice = None if point_masses is False else _lattice(rows)
    if isinstance(point_masses, bool):
        points = _points.find(rows, lattice) if point_masses else np.empty(0)
    else:
        points = point_masses
    inputs = _inputs.describe(rows.X, stopped=_time.clocks(rows))
    fitter = _Fitter(networks, inputs, rows, validation, bounds, lattice)
    best, probes = fitter.around(points, np.empty((0, 2))), rows.sample(_PROBE_ROWS)

    # What the first fit misses becomes a class as well, and the rest is fitted again.
    if point_masses is True and rows.exact.all():
        others = exact[~np.isin(exact, points)]
        values = np.setdiff1d(_points.commonest(rows), points)
        piles = _points.cells(values, rows, lattice, bounds) if lattice else _narrow(others, points)
        missed = _piles.missed(piles, exact, _prediction.at(best.factor, probes.X))
        if missed.any():
            more = (
                (np.r_[points, values[missed]], piles[:0]) if lattice else (points, piles[missed])
            )
            # A flat pile can be worse than a blunt peak, if its rows are not spread evenly.
            best = max(best, fitter.around(*more), key=lambda it: _score(it.factor, probes))
    return fitter.guided(best) if guided else best


def _lattice(rows: Rows) -> Lattice | None:
    """The ends of intervals must be on it too, but cannot show it."""
    lattice, ends = _target.lattice_of(rows.low[rows.exact]), np.r_[rows.low, rows.high]
    k = lattice.index(ends[np.isfinite(ends)]) if lattice else np.zeros(1)
    return lattice if np.abs(k - k.round()).max() < 1e-7 else None


def _narrow(y: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Piles that hold no point mass, and are not the heaps of coarse rounding."""
    if len(np.unique(y)) < 2 or np.ptp(_target.rounding(y)):
        return np.empty((0, 2))
    piles = _piles.find(y)
    return piles[~np.isin(np.arange(len(piles)), _piles.classes(piles, points))]


def _score(factor: Factor, rows: Rows) -> float:
    return rows.log_likelihood(_prediction.at(factor, rows.X))


@dataclass(frozen=True)
class _Fitter:
    networks: Networks
    inputs: Inputs
    rows: Rows
    validation: Rows | None
    bounds: np.ndarray
    lattice: Lattice | None

    def around(self, points: np.ndarray, flat: np.ndarray) -> Fit:
        """A smooth density for the rows outside these point masses and flat piles."""
        rows, validation, lattice = self.rows, self.validation, self.lattice
        left = np.unique(rows.y[~np.isin(rows.y, points)])
        points = np.union1d(points, left if len(left) == 1 else [])
        seen = rows.joined(validation)
        outer = _points.certain_limits(seen, lattice, points, self.bounds)
        bounds = _points.likely_limits(seen, lattice, points, outer)
        if not len(points) + len(flat):
            fit = self._smooth(rows, validation, bounds)
            return self._balanced(fit._replace(factor=replace(fit.factor, outer_bounds=outer)))
        ranges = np.vstack([np.c_[points, points], flat])

        def labelled(part: Rows) -> Rows:
            classes = np.where(part.exact, _piles.classes(ranges, part.low), len(ranges))
            return part._replace(low=classes, high=classes)

        classes, held = labelled(rows), validation and labelled(validation)
        counts = np.bincount(classes.low, classes.weights, len(ranges) + 1)
        shares = np.where(counts > 0, counts, 0.5) / np.where(counts > 0, counts, 0.5).sum()
        classifier, class_losses = self.networks.classifier(self.inputs, classes, held, shares)
        ends = np.vstack([_points.cells(points, rows, lattice, bounds), flat])
        # If the classes leave too few rows to shape a density, it takes its shape from them all.
        if _can_train(rows, kept := classes.low == len(ranges)):
            rows = rows.take(kept)
            if validation and held:
                kept = held.low == len(ranges)
                validation = validation.take(kept) if kept.any() else None
            for side in (0, 1) if lattice else ():
                # The smooth part has no business in the cell of a point mass at its end.
                for cell in ends[np.isclose(ends[:, side], bounds[side], rtol=1e-12)]:
                    bounds[side] = cell[1 - side]
        factor, losses, smooth = self._smooth(rows, validation, bounds)
        points = np.r_[points, np.full(len(flat), np.nan)]
        piles = Piles(ends, points, shares, _piles.EDGE_SLOPE, _piles.BLUR, classifier)
        factor = replace(factor, piles=piles, outer_bounds=outer)
        in_piles = class_losses.min(axis=1, keepdims=True) + shares[:-1] @ np.log(np.diff(ends))
        return self._balanced(Fit(factor, shares[-1] * losses + in_piles, smooth))

    def guided(self, fit: Fit) -> Fit:
        # Rounding depends on the number of threads, and the kernel's tuning would magnify it.
        with one_thread():
            density = _guided.joined(self.networks, self.inputs, fit.smooth)
        if not density.guide:
            return fit
        fallback = self._fallback(density, fit.smooth.training, fit.factor.bounds)
        factor = replace(fit.factor, density=density, fallback=fallback)
        return self._balanced(fit._replace(factor=factor))

    def _smooth(self, rows: Rows, validation: Rows | None, bounds: np.ndarray) -> Fit:
        warp = _target.candidate_warp(rows, self.lattice)
        if warp is None or not self._pays(warp, rows, validation, bounds):
            warp = Warp()
        return self._warped(warp, rows, validation, bounds)

    def _warped(self, warp: Warp, rows: Rows, validation: Rows | None, bounds: np.ndarray) -> Fit:
        smooth = self.networks.density(self.inputs, rows, validation, bounds, self.lattice, warp)
        fallback = self._fallback(smooth.density, rows, bounds)
        factor = Factor(self.inputs, smooth.density, fallback, bounds, bounds, None, self.lattice)
        return Fit(factor, smooth.losses, smooth)

    def _fallback(self, density: Density, rows: Rows, bounds: np.ndarray) -> Fallback:
        # The kernels can draw a peak far narrower than τ, so measure how wide the members are.
        n, X = len(self.rows.X), rows.sample(_MEASURED_ROWS).X
        alone = Factor(self.inputs, density, _FALLBACK, bounds, bounds)
        low, high = density.warp(np.array(_prediction.at(alone, X).interval(0.9)))
        tau = _prediction.pooled_scale(density.shares, *_prediction.outputs(alone, X)[:2])
        width = np.median((high - low) / tau) / (density.scale * _target.NORMAL_RANGE)
        # At this ratio the fallback adds about a quarter to the members' variance.
        return replace(_FALLBACK, weight=1 / (n + 1), ratio=float(width * np.sqrt(max(n, 50) / 7)))

    def _pays(self, warp: Warp, rows: Rows, validation: Rows | None, bounds: np.ndarray) -> bool:
        """Whether a short fit does better on held-out rows with the warp than without."""
        seeds = self.networks.rng.spawn(1)[0]
        rows, seed = (
            rows.sample(_PILOT_ROWS) if rows.groups is None else rows,
            seeds.integers(2**63),
        )
        if validation is None:
            n = len(rows.X)
            held, train = _splits.folds(n, max(n // 4, 1), 1, seeds, rows.groups, rows.time)
            if np.ptp(rows.y[train[0]]) == 0:
                return False
            rows, validation = rows.take(train[0]), rows.take(held[0])
        recipe = self.networks.recipe_for(len(rows.X))
        recipe = replace(recipe, steps=min(recipe.steps, _PILOT_STEPS))

        def score(candidate: Warp) -> float:
            rng = np.random.default_rng(seed)
            short = replace(self.networks, members=2, recipe_for=lambda _: recipe, rng=rng)
            pilot = replace(self, networks=short)._warped(candidate, rows, validation, bounds)
            return _score(pilot.factor, validation.sample(_PROBE_ROWS))

        return score(warp) - score(Warp()) > (_NEAR_TIE if warp.origin else -_NEAR_TIE)

    def _balanced(self, fit: Fit) -> Fit:
        """Tilt a skewed target's density by exp(λu), so that its means add up to the rows' total.

        The likelihood hardly notices the far tail, on which a mean depends. λ stays within three
        standard errors of 0, so the score hardly moves, and one wild target can do little.
        """
        factor, rows, density = fit.factor, self.rows, fit.factor.density
        if not (density.warp.reach or self.lattice) or not rows.exact.all():
            return fit
        some, total = rows.sample(_BALANCED_ROWS), np.average(rows.low, weights=rows.weights)
        u = (density.knee * np.sinh(density.nodes)).clip(-5, 5)

        def tilted(by: float) -> Factor:
            w = density.w.copy()
            w[:, -1] += by * u
            return replace(factor, density=replace(density, w=w))

        def surplus(by: float) -> float:
            means = _prediction.at(tilted(by), some.X).mean()
            return np.average(means, weights=some.weights) - total

        smooth_rows = len(rows.X) * (factor.piles.shares[-1] if factor.piles else 1)
        before = surplus(0)
        most = -np.sign(before) * 3 / np.sqrt(max(smooth_rows, 20))
        change = abs(before - surplus(most))
        return fit._replace(factor=tilted(most * abs(before) / max(change, abs(before), 1e-300)))


def _can_train(rows: Rows, kept: np.ndarray) -> bool:
    labels = [column[kept] for column in (rows.y, rows.groups, rows.time) if column is not None]
    return kept.sum() >= 4 and all(len(np.unique(column)) > 1 for column in labels)
