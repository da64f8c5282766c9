"""The members' networks, stacked along a first axis, and their likelihood."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad, silu, softplus

from nkc._training import Parameters
from nkc.models.adaptive._shape import KNEE
from nkc.models.adaptive._state import Network

# What training maximises, called as a `Likelihood` is.
LogLikelihood = Callable[[Parameters, Tensor, Tensor, bool], Tensor]


def initial_parameters(
    members: int, sizes: list[int], d: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """``sizes`` are the inputs and the hidden layers. μ and log τ start at 0."""
    start = {"gate": np.ones((members, sizes[0], 1)), "linear": np.zeros((members, sizes[0], 1))}
    for i, (fan_in, fan_out) in enumerate(zip(sizes, [*sizes[1:], 2 + d], strict=True)):
        start[f"weight{i}"] = rng.normal(0, fan_in**-0.5, (members, fan_in, fan_out))
        start[f"bias{i}"] = rng.uniform(-0.5, 0.5, (members, 1, fan_out))
    for last in (start[f"weight{i}"], start[f"bias{i}"]):
        last[..., :2] = 0
    return start


def exported(p: dict[str, np.ndarray]) -> Network:
    """The networks as prediction wants them, with the gates folded in."""
    layers = range(sum(name.startswith("weight") for name in p))
    weights = [p["gate"] * p["weight0"], *(p[f"weight{i}"] for i in layers[1:])]
    return Network(weights, [p[f"bias{i}"] for i in layers], p["gate"] * p["linear"])


def forward(p: Parameters, X: Tensor, least_log_scale: float) -> tuple[Tensor, Tensor, Tensor]:
    """Shapes: X (M, n, dx) → μ (M, n), log τ (M, n), and h (M, n, d + 1), which ends in a 1."""
    depth = sum(name.startswith("weight") for name in p)
    hidden = torch.baddbmm(p["bias0"], X, p["gate"] * p["weight0"])
    for i in range(1, depth):
        hidden = torch.baddbmm(p[f"bias{i}"], silu(hidden), p[f"weight{i}"])
    mu, log_scale, h = hidden.split([1, 1, hidden.shape[2] - 2], 2)
    mu = mu + (X * (p["gate"] * p["linear"]).mT).sum(2, keepdim=True)
    log_scale = least_log_scale + softplus(log_scale - least_log_scale)
    return mu[..., 0], log_scale[..., 0], pad(h, (0, 1), value=1.0)


def trapezoid_weights(nodes: Tensor) -> Tensor:
    half = nodes.diff(dim=-1) / 2
    return pad(half, (1, 0)) + pad(half, (0, 1))


@dataclass(frozen=True)
class Likelihood:
    """log p(y|x) for training. The first three fields are those of a `Shape`.

    The density is defined as log-linear between the nodes, so Z has a closed form. The trapezoid
    rule is cheaper, and by convexity never falls below it. With a Z that could be too small,
    training would learn to hide mass where the grid does not look.
    """

    nodes: Tensor
    log_base: Tensor
    kernels: Tensor
    least_log_scale: float
    bounds: Tensor | None

    def __call__(self, p: Parameters, X: Tensor, y: Tensor, exact: bool = True) -> Tensor:
        """Shapes: X (M, n, dx) and y (M, n) → (M, n). Unless ``exact``, it is a lower bound."""
        mu, log_scale, h = forward(p, X, self.least_log_scale)
        w = p["alpha"] @ self.kernels
        w = torch.cat([w[:, :-1], w[:, -1:] + self.log_base], 1)
        inverse = torch.exp(-log_scale) / KNEE
        v = torch.asinh((y - mu) * inverse)
        log_q, nodes = h @ w, self.nodes
        if self.bounds is not None:
            # Nodes beyond a bound move onto it, which leaves their cells with no width.
            ends = torch.asinh((self.bounds - mu[..., None]) * inverse[..., None])
            low, high = ends.clamp(nodes[0], nodes[-1]).chunk(2, 2)
            at_low, at_high = (self._at(end[..., 0], h, w)[..., None] for end in (low, high))
            log_q = torch.where(nodes < low, at_low, torch.where(nodes > high, at_high, log_q))
            nodes = nodes.clamp(low, high)
        top = log_q.detach().amax(2, keepdim=True)
        q = (log_q - top).exp()
        masses = (q[..., :-1] + q[..., 1:]) * (nodes.diff(dim=-1) / 2)
        if exact:
            # With t half its rise, a cell's mass is the trapezoid's times tanh(t)/t.
            t = (log_q.diff(dim=-1) / 2).abs().clamp(min=1e-4)
            masses = masses * t.tanh() / t
        log_slope = torch.logaddexp(v, -v) + float(np.log(KNEE / 2)) + log_scale
        return self._at(v, h, w) - top[..., 0] - masses.sum(2).log() - log_slope

    def _at(self, v: Tensor, h: Tensor, w: Tensor) -> Tensor:
        """log q at v (M, n), interpolated between the nodes."""
        cell = torch.bucketize(v.detach().contiguous(), self.nodes[1:-1])
        left, right = self.nodes[cell], self.nodes[cell + 1]
        rows = torch.cat([cell, cell + 1], 1)[..., None].expand(-1, -1, h.shape[2])
        at_left, at_right = w.mT.gather(1, rows).chunk(2, 1)
        share = ((v - left) / (right - left))[..., None]
        return (torch.lerp(at_left, at_right, share) * h).sum(2)
