"""Fitting AdaptiveNKC's model of one target."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from tqdm import tqdm

from nkc import _splits
from nkc.distribution import Distribution
from nkc.models.adaptive import _inputs, _piles, _prediction, _target
from nkc.models.adaptive._recipe import Recipe
from nkc.models.adaptive._shape import KNEE, make_shape
from nkc.models.adaptive._state import Density, Factor, Fallback, Inputs, Piles
from nkc.models.adaptive._target import Data
from nkc.models.adaptive.training import _classifier, _network, _objectives, _trainer

_PROBE_ROWS = 2000


@dataclass(frozen=True)
class Fitter:
    """What all of a model's targets share. Data and bounds are in their original units."""

    d: int
    members: int
    recipe_for: Callable[[int], Recipe]
    device: torch.device
    rng: np.random.Generator
    progress: tqdm

    def fit(
        self, data: Data, validation: Data | None, target: _target.Target, bounds: np.ndarray
    ) -> tuple[Factor, np.ndarray]:
        """The factor and its validation losses. Piles that a first fit misses become classes."""
        inputs = _inputs.describe(data.X)
        fallback = Fallback(weight=1 / (len(data.y) + 1), width=1.25, decay=4.0, doubt=0.5)
        density, losses = self._density(inputs, data, validation, target, bounds)
        factor = Factor(inputs, density, fallback, bounds)
        if not len(piles := _piles.find(data.y, target)):
            return factor, losses
        probes = data.take(np.random.default_rng(0).permutation(len(data.y))[:_PROBE_ROWS])

        def at_probes(fitted: Factor) -> Distribution:
            rows = np.c_[probes.X, np.zeros(len(probes.y))]
            return _prediction.distribution(fitted, rows, rows[:, :0])

        if not len(piles := _piles.missed(piles, data.y, at_probes(factor))):
            return factor, losses
        # A flat pile can be worse than a blunt peak, if the rows in it are not spread evenly.
        both = (factor, losses), self._around_piles(factor, piles, data, validation)
        return max(both, key=lambda fitted: at_probes(fitted[0]).logpdf(probes.y) @ probes.weights)

    def _around_piles(
        self, factor: Factor, piles: np.ndarray, data: Data, validation: Data | None
    ) -> tuple[Factor, np.ndarray]:
        def labelled(part: Data) -> Data:
            return part._replace(y=_piles.classes(piles, part.y))

        def others(part: Data) -> Data | None:
            kept = _piles.classes(piles, part.y) == len(piles)
            return part.take(kept) if kept.any() else None

        classes, recipe = labelled(data), self.recipe_for(len(data.y))
        rest = data.take(classes.y == len(piles))
        shares = np.bincount(classes.y, data.weights) / data.weights.sum()
        recipe = replace(recipe, steps=recipe.steps // 2 + 1)
        self.progress.total += recipe.steps + self.recipe_for(len(rest.y)).steps
        sizes = [data.X.shape[1], *recipe.hidden]
        start = _classifier.initial_parameters(self.members, sizes, shares, self.rng)
        classes, rows = self._folded(classes, validation and labelled(validation), recipe)
        classifier, class_losses = _trainer.train(
            {name: self._tensor(value) for name, value in start.items()},
            _objectives.of_classes(recipe),
            classes._replace(X=_inputs.squashed(factor.inputs, classes.X)),
            rows,
            recipe,
            0.0,
            factor.bounds,
            self.rng,
            self.progress,
        )
        held = validation and others(validation)
        density, losses = self._density(
            factor.inputs, rest, held, _target.describe(rest.y), factor.bounds
        )
        in_piles = class_losses.min(axis=1, keepdims=True) + shares[:-1] @ np.log(np.diff(piles))
        fitted = Piles(piles, shares, _piles.EDGE_SLOPE, _network.exported(classifier))
        return replace(factor, density=density, piles=fitted), shares[-1] * losses + in_piles

    def _density(
        self,
        inputs: Inputs,
        data: Data,
        validation: Data | None,
        target: _target.Target,
        bounds: np.ndarray,
    ) -> tuple[Density, np.ndarray]:
        def scaled(y: np.ndarray) -> np.ndarray:
            # Finite, and small enough to square in float32.
            return ((y - target.location) / target.scale).clip(-1e12, 1e12)

        recipe = self.recipe_for(len(data.y))
        shape = make_shape(recipe.n_kernels, recipe.base_freedom)
        data, rows = self._folded(data, validation, recipe)
        likelihood = _network.Likelihood(
            self._tensor(shape.nodes),
            self._tensor(shape.log_base),
            self._tensor(shape.kernels),
            float(np.log(target.least_scale)),
            self._tensor(scaled(bounds)) if np.isfinite(bounds).any() else None,
        )
        sizes = [data.X.shape[1], *recipe.hidden]
        start = _network.initial_parameters(self.members, sizes, self.d, self.rng)
        start["alpha"] = np.zeros((self.members, self.d + 1, len(shape.kernels)))
        weights, losses = _trainer.train(
            {name: self._tensor(value) for name, value in start.items()},
            _objectives.of_density(likelihood, recipe),
            Data(_inputs.squashed(inputs, data.X), scaled(data.y), data.weights),
            rows,
            recipe,
            target.step / target.scale,
            scaled(bounds),
            self.rng,
            self.progress,
        )
        w, network = weights["alpha"] @ shape.kernels, _network.exported(weights)
        units = target.location, target.scale, KNEE, likelihood.least_log_scale
        return Density(*units, shape.nodes, shape.log_base, w, network), losses + np.log(
            target.scale
        )

    def _folded(
        self, data: Data, validation: Data | None, recipe: Recipe
    ) -> tuple[Data, list[np.ndarray]]:
        """All the rows, and which of them each member validates and trains on."""
        n = len(data.y)
        if validation is None:
            return data, _splits.folds(n, recipe.held_out, self.members, self.rng)
        data = Data(*map(np.concatenate, zip(data, validation, strict=True)))
        parts = np.arange(n, len(data.y)), np.arange(n)
        return data, [np.tile(part, (self.members, 1)) for part in parts]

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)
