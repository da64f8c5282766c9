"""Fitting AdaptiveNKC's model of one target."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from tqdm import tqdm

from nkc import _splits
from nkc.distribution import Distribution
from nkc.models.adaptive import _factor, _piles, _target
from nkc.models.adaptive._factor import Factor
from nkc.models.adaptive._shape import make_shape
from nkc.models.adaptive.training import _network, _trainer
from nkc.models.adaptive.training._trainer import Data, Recipe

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
    ) -> Factor:
        """If the first fit misses some piles, they become classes and the rest is fitted again."""
        shared = _factor.input_scales(data.X) | {"bounds": bounds, "n_rows": len(data.y)}
        factor = shared | self._density(shared, data, validation, target)
        if not len(piles := _piles.find(data.y, target)):
            return factor
        probes = data.take(np.random.default_rng(0).permutation(len(data.y))[:_PROBE_ROWS])

        def at_probes(fitted: Factor) -> Distribution:
            rows = np.c_[probes.X, np.zeros(len(probes.y))]
            return _factor.distribution(fitted, rows, rows[:, :0])

        if not len(piles := _piles.missed(piles, data.y, at_probes(factor))):
            return factor
        # A flat pile can be worse than a blunt peak, if the rows in it are not spread evenly.
        both = factor, self._around_piles(shared, piles, data, validation)
        return max(both, key=lambda fitted: at_probes(fitted).logpdf(probes.y) @ probes.weights)

    def _around_piles(
        self, shared: Factor, piles: np.ndarray, data: Data, validation: Data | None
    ) -> Factor:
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
        start = _piles.initial_parameters(self.members, sizes, shares, self.rng)
        classes, rows = self._folded(classes, validation and labelled(validation), recipe)
        classifier, class_losses = _trainer.train(
            {name: self._tensor(value) for name, value in start.items()},
            _piles.class_likelihood,
            classes._replace(X=_factor.squashed(shared, classes.X)),
            rows,
            recipe,
            0.0,
            shared["bounds"],
            self.rng,
            self.progress,
        )
        held = validation and others(validation)
        factor = shared | self._density(shared, rest, held, _target.describe(rest.y))
        in_piles = class_losses.min(axis=1, keepdims=True) + shares[:-1] @ np.log(np.diff(piles))
        factor["losses"] = shares[-1] * factor["losses"] + in_piles
        return factor | {"piles": piles, "classifier": classifier, "class_shares": shares}

    def _density(
        self, shared: Factor, data: Data, validation: Data | None, target: _target.Target
    ) -> Factor:
        def scaled(y: np.ndarray) -> np.ndarray:
            # Finite, and small enough to square in float32.
            return ((y - target.location) / target.scale).clip(-1e12, 1e12)

        recipe, bounds = self.recipe_for(len(data.y)), shared["bounds"]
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
        start = _network.initial_parameters(
            self.members, sizes, self.d, len(shape.kernels), self.rng
        )
        weights, losses = _trainer.train(
            {name: self._tensor(value) for name, value in start.items()},
            likelihood,
            Data(_factor.squashed(shared, data.X), scaled(data.y), data.weights),
            rows,
            recipe,
            target.step / target.scale,
            scaled(bounds),
            self.rng,
            self.progress,
        )
        return {
            "y_location": target.location,
            "y_scale": target.scale,
            "least_log_scale": likelihood.least_log_scale,
            "nodes": shape.nodes,
            "log_base": shape.log_base,
            "w": weights.pop("alpha") @ shape.kernels,
            "network": weights,
            "losses": losses + np.log(target.scale),
        }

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
