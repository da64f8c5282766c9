"""From inputs to distributions, in NumPy alone."""

from functools import partial

import numpy as np
from scipy.special import softmax

from nkc._distributions.warped import Members, WarpedDistribution
from nkc.models.adaptive import _inputs
from nkc.models.adaptive._state import Factor, Network, Piles


def distribution(factor: Factor, rows: np.ndarray, earlier: np.ndarray) -> WarpedDistribution:
    """``rows`` are the inputs with one more column: whether the row holds something unfamiliar."""
    if earlier.size:
        rows = np.hstack([rows[:, :-1], earlier, rows[:, -1:]])
    count = len(factor.density.w) + 1 + (len(factor.piles.ends) if factor.piles else 0)
    return WarpedDistribution(
        rows, partial(_members, factor), count, factor.density.nodes, factor.bounds
    )


def _forward(network: Network, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shapes: X (n, dx) → μ (M, n), log τ before its floor (M, n), and h (M, n, d + 1)."""
    out = X @ network.weights[0] + network.biases[0]
    for weight, bias in zip(network.weights[1:], network.biases[1:], strict=True):
        gate = np.negative(out)
        with np.errstate(over="ignore"):
            np.exp(gate, out=gate)
        gate += 1
        out = np.divide(out, gate, out=out) @ weight
        out += bias
    h = np.concatenate([out[..., 2:], np.ones((*out.shape[:2], 1))], axis=2)
    return out[..., 0] + (X @ network.linear)[..., 0], out[..., 1], h


def _members(factor: Factor, rows: np.ndarray) -> Members:
    """The networks' densities, a broad one that ignores x and takes over far away, and piles."""
    density, fallback = factor.density, factor.fallback
    X, unfamiliar, count = rows[:, :-1], rows[:, -1], len(density.w)
    inputs = _inputs.squashed(factor.inputs, X)
    mu, log_scale, h = _forward(density.network, inputs)
    log_scale = np.logaddexp(log_scale, density.least_log_scale)
    log_q = np.empty((count + 1, len(X), len(density.nodes)))
    log_q[-1] = density.log_base
    np.matmul(h, density.w + np.eye(h.shape[2])[-1, :, None] * density.log_base, out=log_q[:-1])
    mu = np.vstack([mu.clip(-1e6, 1e6), np.zeros(len(X))])
    tau = np.vstack([np.exp(log_scale.clip(max=10)), np.full(len(X), fallback.width)])

    distance = np.linalg.norm(_inputs.distances_outside(factor.inputs, X).clip(max=10), axis=1)
    trust = np.exp(-fallback.decay * distance**2) * (1 - fallback.doubt * unfamiliar)
    trust *= 1 - fallback.weight
    members = Members(
        np.vstack([*[trust / count] * count, 1 - trust]),
        density.location + density.scale * mu,
        density.knee * density.scale * tau,
        log_q,
    )
    if not factor.piles:
        return members
    learnt = softmax(_forward(factor.piles.classifier, inputs)[2], axis=2).mean(axis=0).T
    shares = trust * learnt + (1 - trust) * factor.piles.shares[:, None]
    members = members._replace(weights=members.weights * shares[-1])
    piles = _flat(factor.piles, density.nodes, shares[:-1])
    return Members(*map(np.concatenate, zip(members, piles, strict=True)))


def _flat(piles: Piles, nodes: np.ndarray, weights: np.ndarray) -> Members:
    """Members that are flat in y across each pile."""
    log_q = np.log(np.cosh(nodes)) - piles.edge_slope * np.maximum(np.abs(nodes) - 1, 0)
    location, scale = piles.ends.mean(axis=1, keepdims=True), np.diff(piles.ends) / (2 * np.sinh(1))
    each = np.ones(weights.shape)
    return Members(weights, each * location, each * scale, each[..., None] * log_q)
