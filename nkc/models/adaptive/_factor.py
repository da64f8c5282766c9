"""AdaptiveNKC's model of one target: fitting it, and turning inputs into distributions.

A fitted factor is a plain dict of arrays and numbers, which is also how it is saved.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from nkc._distributions.warped import Members, WarpedDistribution
from nkc.models.adaptive import _network, _trainer
from nkc.models.adaptive._shape import KNEE, make_shape
from nkc.models.adaptive._target import NORMAL_RANGE, Target
from nkc.models.adaptive._trainer import Data, Recipe

Factor = dict[str, Any]

# The networks see inputs at most this many column ranges outside the training rows.
_MARGIN = 0.25


def fit_factor(
    data: Data,
    validation: Data | None,
    target: Target,
    bounds: np.ndarray,
    d: int,
    members: int,
    recipe: Recipe,
    device: torch.device,
    rng: np.random.Generator,
    progress: tqdm,
) -> Factor:
    """``data`` and ``bounds`` are in their original units."""
    n, shape = len(data.y), make_shape(recipe.n_kernels, recipe.base_freedom)
    factor: Factor = {
        **_input_scales(data.X),
        "y_location": target.location,
        "y_scale": target.scale,
        "least_log_scale": float(np.log(target.least_scale)),
        "bounds": bounds,
        "n_rows": n,
        "nodes": shape.nodes,
        "log_base": shape.log_base,
    }
    if validation is None:
        rows = _trainer.folds(n, recipe.held_out, members, rng)
    else:
        data = Data(*map(np.concatenate, zip(data, validation, strict=True)))
        rows = [np.tile(part, (members, 1)) for part in (np.arange(n, len(data.y)), np.arange(n))]

    def scaled(y: np.ndarray) -> np.ndarray:
        # Finite, and small enough to square in float32.
        return ((y - target.location) / target.scale).clip(-1e12, 1e12)

    tensor = partial(torch.tensor, dtype=torch.float32, device=device)
    likelihood = _network.Likelihood(
        tensor(shape.nodes),
        tensor(shape.log_base),
        tensor(shape.kernels),
        factor["least_log_scale"],
        tensor(scaled(bounds)) if np.isfinite(bounds).any() else None,
    )
    sizes = [data.X.shape[1], *recipe.hidden]
    start = _network.initial_parameters(members, sizes, d, len(shape.kernels), rng)
    weights, losses = _trainer.train(
        {name: tensor(value) for name, value in start.items()},
        likelihood,
        Data(_squashed(factor, data.X), scaled(data.y), data.weights),
        rows,
        recipe,
        target.step / target.scale,
        scaled(bounds),
        rng,
        progress,
    )
    w = weights.pop("alpha") @ shape.kernels
    return factor | {"network": weights, "w": w, "losses": losses + np.log(target.scale)}


def distances_outside(factor: Factor, X: np.ndarray) -> np.ndarray:
    """How far each entry of X lies outside the training rows, in ranges of its column."""
    low, high = factor["x_low"], factor["x_high"]
    beyond = np.maximum(np.maximum(low - X, X - high), 0)
    return np.divide(beyond, high - low, out=np.zeros(X.shape), where=high > low)


def distribution(factor: Factor, rows: np.ndarray, earlier: np.ndarray) -> WarpedDistribution:
    """``rows`` are the inputs with one more column: the share of doubt about each row."""
    if earlier.size:
        rows = np.hstack([rows[:, :-1], earlier, rows[:, -1:]])
    count = len(factor["w"]) + 1
    return WarpedDistribution(
        rows, partial(_members, factor), count, factor["nodes"], factor["bounds"]
    )


def _members(factor: Factor, rows: np.ndarray) -> Members:
    """The networks' densities, and last a broad one that ignores x and takes over far away."""
    X, doubt, count = rows[:, :-1], rows[:, -1], len(factor["w"])
    network = {name: torch.tensor(value) for name, value in factor["network"].items()}
    inputs = torch.tensor(_squashed(factor, X)).expand(count, -1, -1)
    mu, log_scale, h = (
        part.numpy() for part in _network.forward(network, inputs, factor["least_log_scale"])
    )
    log_q = np.tile(factor["log_base"], (len(X), count + 1, 1))
    log_q[:, :-1] += (h @ factor["w"]).swapaxes(0, 1)
    last = [(0, 0), (0, 1)]
    location = factor["y_location"] + factor["y_scale"] * np.pad(mu.T.clip(-1e6, 1e6), last)
    log_scale = np.pad(log_scale.T.clip(max=10), last, constant_values=np.log(1.25))

    distance = np.linalg.norm(distances_outside(factor, X).clip(max=10), axis=1)
    trust = np.exp(-4 * distance**2) * (1 - doubt) * (1 - 1 / (factor["n_rows"] + 1))
    weights = np.column_stack([*[trust / count] * count, 1 - trust])
    return Members(weights, location, KNEE * factor["y_scale"] * np.exp(log_scale), log_q)


def _input_scales(X: np.ndarray) -> dict[str, np.ndarray]:
    low, fifth, median, ninety_fifth, high = np.transpose(
        [np.quantile(column, [0, 0.05, 0.5, 0.95, 1]) for column in X.T]
    )
    # A rare flag has no spread between those quantiles, and a constant none at all.
    spread = np.where(ninety_fifth > fifth, ninety_fifth - fifth, high - low)
    scale = np.where(spread > 0, spread / NORMAL_RANGE, 1)
    return {"x_low": low, "x_high": high, "x_location": median, "x_scale": scale}


def _squashed(factor: Factor, X: np.ndarray) -> np.ndarray:
    """Robustly scaled, then 3·asinh(z/3), so that a wild input cannot swamp a layer."""
    margin = _MARGIN * (factor["x_high"] - factor["x_low"])
    z = X.clip(factor["x_low"] - margin, factor["x_high"] + margin)
    z -= factor["x_location"]
    z /= KNEE * factor["x_scale"]
    return np.multiply(np.arcsinh(z, out=z), KNEE, out=z)
