"""AdaptiveNKC's model of one target, and how it turns inputs into distributions.

A fitted factor is a plain dict of arrays and numbers, which is also how it is saved.
"""

from functools import partial
from typing import Any

import numpy as np
import torch

from nkc._distributions.warped import Members, WarpedDistribution
from nkc.models.adaptive import _piles
from nkc.models.adaptive._shape import KNEE
from nkc.models.adaptive._target import NORMAL_RANGE
from nkc.models.adaptive.training import _network

Factor = dict[str, Any]

# The networks see inputs at most this many column ranges outside the training rows.
_MARGIN = 0.25


def distances_outside(factor: Factor, X: np.ndarray) -> np.ndarray:
    """How far each entry of X lies outside the training rows, in ranges of its column."""
    low, high = factor["x_low"], factor["x_high"]
    beyond = np.maximum(np.maximum(low - X, X - high), 0)
    return np.divide(beyond, high - low, out=np.zeros(X.shape), where=high > low)


def distribution(factor: Factor, rows: np.ndarray, earlier: np.ndarray) -> WarpedDistribution:
    """``rows`` are the inputs with one more column: the share of doubt about each row."""
    if earlier.size:
        rows = np.hstack([rows[:, :-1], earlier, rows[:, -1:]])
    count = len(factor["w"]) + 1 + len(factor.get("piles", ()))
    return WarpedDistribution(
        rows, partial(_members, factor), count, factor["nodes"], factor["bounds"]
    )


def _members(factor: Factor, rows: np.ndarray) -> Members:
    """The networks' densities, a broad one that ignores x and takes over far away, and piles."""
    X, doubt, count = rows[:, :-1], rows[:, -1], len(factor["w"])
    network = _tensors(factor["network"])
    inputs = torch.tensor(squashed(factor, X)).expand(count, -1, -1)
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
    members = Members(weights, location, KNEE * factor["y_scale"] * np.exp(log_scale), log_q)
    return _with_piles(members, factor, inputs, trust[:, None]) if "piles" in factor else members


def _with_piles(
    members: Members, factor: Factor, inputs: torch.Tensor, trust: np.ndarray
) -> Members:
    learnt = _piles.log_probabilities(_tensors(factor["classifier"]), inputs).exp().mean(0).numpy()
    shares = trust * learnt + (1 - trust) * factor["class_shares"]
    location, scale, log_q = _piles.geometry(factor["piles"], factor["nodes"])
    each = np.ones(shares[:, :-1].shape)
    piles = Members(shares[:, :-1], each * location, each * scale, each[..., None] * log_q)
    members = members._replace(weights=members.weights * shares[:, -1:])
    return Members(*(np.concatenate(pair, axis=1) for pair in zip(members, piles, strict=True)))


def _tensors(weights: dict[str, np.ndarray]) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(value) for name, value in weights.items()}


def input_scales(X: np.ndarray) -> dict[str, np.ndarray]:
    low, fifth, median, ninety_fifth, high = np.transpose(
        [np.quantile(column, [0, 0.05, 0.5, 0.95, 1]) for column in X.T]
    )
    # A rare flag has no spread between those quantiles, and a constant none at all.
    spread = np.where(ninety_fifth > fifth, ninety_fifth - fifth, high - low)
    scale = np.where(spread > 0, spread / NORMAL_RANGE, 1)
    return {"x_low": low, "x_high": high, "x_location": median, "x_scale": scale}


def squashed(factor: Factor, X: np.ndarray) -> np.ndarray:
    """Robustly scaled, then 3·asinh(z/3), so that a wild input cannot swamp a layer."""
    margin = _MARGIN * (factor["x_high"] - factor["x_low"])
    z = X.clip(factor["x_low"] - margin, factor["x_high"] + margin)
    z -= factor["x_location"]
    z /= KNEE * factor["x_scale"]
    return np.multiply(np.arcsinh(z, out=z), KNEE, out=z)
