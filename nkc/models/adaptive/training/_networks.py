"""From rows to trained networks: those of the smooth density, and the piles' classifier."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from nkc import _splits
from nkc._distributions.discrete import Lattice
from nkc._distributions.warp import Warp
from nkc.models.adaptive import _inputs, _target, _time
from nkc.models.adaptive._recipe import Recipe
from nkc.models.adaptive._rows import Rows
from nkc.models.adaptive._shape import KNEE, Shape, make_shape
from nkc.models.adaptive._state import Density, Inputs, Network
from nkc.models.adaptive.training import _classifier, _network, _objectives, _trainer
from nkc.models.adaptive.training._trainer import Trained

# In scales of the target. Single precision cannot integrate over less, and a density serves.
_NARROW = 1e-3
# Rows that depend on each other say less, so more of them validate.
_DEPENDENT_SHARE = 0.2


class Task(NamedTuple):
    """A smooth density's training and validation rows, in the networks' units.

    ``u`` (n,) stands for each target. ``ends`` (n, 4) are those of its interval, and then the
    bounds. A row that counts ``by_density`` is spread evenly over its interval.
    """

    X: np.ndarray
    u: np.ndarray
    ends: np.ndarray
    by_density: np.ndarray
    least_log_scale: float
    shape: Shape
    rows: Rows
    folds: list[np.ndarray]


class Smooth(NamedTuple):
    """A fitted density, with the members' ``scores`` on their folds, and its training rows."""

    density: Density
    losses: np.ndarray
    scores: np.ndarray
    task: Task
    training: Rows


@dataclass(frozen=True)
class Networks:
    """What all of a model's fits share. Losses are (members, checks), in y's units."""

    d: int
    members: int
    recipe_for: Callable[[int], Recipe]
    device: torch.device
    rng: np.random.Generator
    progress: tqdm

    def density(
        self,
        inputs: Inputs,
        rows: Rows,
        validation: Rows | None,
        bounds: np.ndarray,
        lattice: Lattice | None,
        warp: Warp,
    ) -> Smooth:
        recipe, n = self.recipe_for(len(rows.X)), len(rows.X)
        freedom = max(recipe.base_freedom, recipe.warped_freedom * bool(warp.reach))
        shape = make_shape(recipe.n_kernels, freedom, steps=bool(warp.reach))
        every, folds = self._folded(rows, validation, recipe)
        X, t = _inputs.squashed(inputs, every.X), warp(every.y)
        trend = _time.trend(rows, X[:n], t[:n])
        offset = trend.slope * (every.X[:, trend.column] - trend.origin) if trend else 0 * t
        units = _target.units((t - offset)[:n], not lattice and bool(rows.exact.all()))

        half = np.zeros(len(t))
        if lattice:
            half += lattice.step / 2
        else:
            half[every.exact] = _target.rounding(every.low[every.exact]) / 2
        # A logarithm leaves next to no mass beyond zero, so that bound needs no training.
        spare = (bounds == 0) & (warp.knee < np.abs(rows.y).min() / 100) & bool(warp.reach)
        ends = np.c_[every.low - half, every.high + half].clip(*bounds)
        ends = np.c_[ends, np.tile(np.where(spare, [-np.inf, np.inf], bounds), (len(t), 1))]
        ends = (warp(ends) - offset[:, None] - units.location) / units.scale
        by_density = (every.exact & (not lattice)) | (ends[:, 1] - ends[:, 0] < _NARROW)
        u = (t - offset - units.location) / units.scale
        task = Task(X, u, ends, by_density, float(np.log(units.least_scale)), shape, every, folds)
        network, w, (_, losses, scores) = self.members_for(task, recipe)

        cell = np.log(lattice.step) * every.exact if lattice else 0
        to_y = np.where(by_density, np.log(units.scale) - warp.log_slope(every.y), cell)
        losses += np.average(to_y[folds[0]], 1, every.weights[folds[0]], keepdims=True)
        scales = units.location, units.scale, KNEE, task.least_log_scale
        shares = np.full(self.members, 1 / self.members)
        density = Density(*scales, shape.nodes, shape.log_base, w, network, shares, warp, trend)
        return Smooth(density, losses, scores, task, rows)

    def members_for(self, task: Task, recipe: Recipe) -> tuple[Network, np.ndarray, Trained]:
        """The trained networks, and their w."""
        # Finite, and small enough to square in float32.
        ends, shape = task.ends.clip(-1e12, 1e12), task.shape
        spread = (ends[:, 1] - ends[:, 0]) * task.by_density
        ends[task.by_density, 1] = ends[task.by_density, 0]
        intervals = np.isfinite(task.ends[0, 2:]).any() or not task.by_density.all()

        nodes, log_base, kernels = map(self._tensor, (shape.nodes, shape.log_base, shape.kernels))
        likelihood = _network.Likelihood(nodes, log_base, kernels, task.least_log_scale)
        sizes = [task.X.shape[1], *recipe.hidden]
        start = _network.initial_parameters(self.members, sizes, self.d, self.rng)
        start["alpha"] = np.zeros((self.members, self.d + 1, len(shape.kernels)))
        y = ends if intervals else ends[:, 0]
        data = _trainer.Data(task.X, y, task.rows.weights, spread if spread.any() else None)
        objective = _objectives.of_density(likelihood, recipe, intervals)
        trained = self._train(start, objective, data, task.rows, task.folds, recipe)
        w = trained.parameters["alpha"] @ shape.kernels
        return _network.exported(trained.parameters), w, trained

    def classifier(
        self, inputs: Inputs, rows: Rows, validation: Rows | None, shares: np.ndarray
    ) -> tuple[Network, np.ndarray]:
        """The targets are classes, whose overall probabilities are the ``shares``."""
        recipe = self.recipe_for(len(rows.X))
        recipe = replace(recipe, steps=recipe.steps // 2 + 1)
        sizes = [rows.X.shape[1], *recipe.hidden]
        start = _classifier.initial_parameters(self.members, sizes, shares, self.rng)
        every, folds = self._folded(rows, validation, recipe)
        data = _trainer.Data(_inputs.squashed(inputs, every.X), every.low, every.weights)
        objective = _objectives.of_classes(recipe)
        weights, losses, _ = self._train(start, objective, data, every, folds, recipe)
        return _network.exported(weights), losses

    def _train(
        self,
        start: dict[str, np.ndarray],
        objective: _trainer.Objective,
        data: _trainer.Data,
        rows: Rows,
        folds: list[np.ndarray],
        recipe: Recipe,
    ) -> Trained:
        """With times, the latest rows choose when to stop, and then all the rows train."""
        tensors = {name: self._tensor(value) for name, value in start.items()}
        train = partial(
            _trainer.train, tensors, objective, recipe=recipe, rng=self.rng, progress=self.progress
        )
        self.progress.total += recipe.steps * (1 if rows.time is None else 2)
        if rows.time is None:
            return train(data, folds)
        # The networks' clocks stop with their training rows, as they will in a forecast.
        X, clocks = data.X.copy(), np.flatnonzero(_time.clocks(rows))
        seen = X[:, clocks][np.unique(folds[1])]
        X[:, clocks] = X[:, clocks].clip(seen.min(axis=0), seen.max(axis=0))
        first = train(data._replace(X=X), folds)
        everything = [folds[0][:, :1], np.tile(np.arange(len(X)), (self.members, 1))]
        stops = np.nan_to_num(first.losses, nan=np.inf).argmin(1)
        return first._replace(parameters=train(data, everything, stops=stops).parameters)

    def _folded(
        self, rows: Rows, validation: Rows | None, recipe: Recipe
    ) -> tuple[Rows, list[np.ndarray]]:
        """All the rows, and which of them each member validates and trains on."""
        n = len(rows.X)
        if validation is not None:
            every = rows.joined(validation)
            parts = np.arange(n, len(every.X)), np.arange(n)
            return every, [np.tile(part, (self.members, 1)) for part in parts]
        held_out = recipe.held_out
        if rows.groups is not None or rows.time is not None:
            held_out = max(held_out, round(_DEPENDENT_SHARE * n))
        return rows, _splits.folds(n, held_out, self.members, self.rng, rows.groups, rows.time)

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)
