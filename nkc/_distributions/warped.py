"""One target, as a mixture of members that are each log-linear on a grid in a warped residual."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import logsumexp

from nkc._distributions import cells
from nkc.distribution import Distribution


class Members(NamedTuple):
    """Member m of a row has y = location + scale · sinh(v), and log q(v) given at the nodes.

    Shapes: weights, location and scale (n, M); log_q (n, M, G).
    """

    weights: np.ndarray
    location: np.ndarray
    scale: np.ndarray
    log_q: np.ndarray


class _Table(NamedTuple):
    """Members cut off at the bounds and normalised. The last three are (n, M, G)."""

    members: Members
    v: np.ndarray
    log_p: np.ndarray
    below: np.ndarray


class WarpedDistribution(Distribution):
    """``members`` maps a block of rows to their `Members`; ``bounds`` may be infinite."""

    def __init__(
        self,
        rows: np.ndarray,
        members: Callable[[np.ndarray], Members],
        n_members: int,
        nodes: np.ndarray,
        bounds: np.ndarray,
    ) -> None:
        super().__init__(rows, 1, 2 * n_members * len(nodes))
        self._members, self._nodes, self._bounds = members, nodes, bounds
        self._elements_per_value = 4 * n_members

    def __getitem__(self, index: Any) -> Self:
        part = super().__getitem__(index)
        vars(part).pop("_table", None)
        return part

    @cached_property
    def _table(self) -> _Table:
        members = self._members(self._rows)
        v, log_q = np.broadcast_to(self._nodes, members.log_q.shape), members.log_q
        if np.isfinite(self._bounds).any():
            # Nodes beyond a bound move onto it, which leaves their cells with no width.
            ends = _warp(self._bounds[:, None], members, slice(None))
            ends = ends.clip(self._nodes[0], self._nodes[-1])
            low, high = ends[..., None]
            at_low, at_high = self._locate(ends, v, log_q, np.arange(len(self)))[2][..., None]
            log_q = np.where(v < low, at_low, np.where(v > high, at_high, log_q))
            v = v.clip(low, high)
        log_q = log_q - log_q.max(axis=2, keepdims=True)
        below = np.zeros(log_q.shape)
        cells.mass(np.diff(v), log_q[..., :-1], log_q[..., 1:]).cumsum(axis=2, out=below[..., 1:])
        total = below[..., -1:]
        return _Table(members, v, log_q - np.log(total), below / total)

    def _locate(
        self, at: np.ndarray, v: np.ndarray, log_p: np.ndarray, row: np.ndarray
    ) -> tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]:
        """For values of v (..., M): the cell's index, the distance into it, and log p."""
        cell = np.searchsorted(self._nodes[1:-1], at)
        left = (row[..., None], np.arange(at.shape[-1]), cell)
        right = (*left[:2], cell + 1)
        slope = (log_p[right] - log_p[left]) / np.maximum(v[right] - v[left], 1e-100)
        into = at - v[left]
        return left, into, log_p[left] + slope * into

    def _logpdf(self, y: np.ndarray) -> np.ndarray:
        members, v, log_p, _ = self._table
        outside = (y < self._bounds[0]) | (y > self._bounds[1]) | np.isinf(y)
        at = _warp(np.where(outside, members.location[:, 0], y), members, slice(None))
        log_slope = np.logaddexp(at, -at) + np.log(members.scale / 2)
        with np.errstate(divide="ignore"):
            terms = self._locate(at, v, log_p, np.arange(len(self)))[2] + np.log(members.weights)
        return np.where(outside, -np.inf, logsumexp(terms - log_slope, axis=-1))

    def _cdf(self, y: np.ndarray) -> np.ndarray:
        return self._cdf_of_rows(y, np.arange(len(self)))

    def _cdf_of_rows(self, y: np.ndarray, row: np.ndarray) -> np.ndarray:
        members, v, log_p, below = self._table
        at = _warp(y, members, row).clip(v[row, :, 0], v[row, :, -1])
        left, into, value = self._locate(at, v, log_p, row)
        return np.vecdot(members.weights[row], below[left] + cells.mass(into, log_p[left], value))

    def _member_quantiles(self, q: np.ndarray, member: np.ndarray) -> np.ndarray:
        """q and member broadcast to (m, n, ·)."""
        members, v, log_p, below = self._table
        row = np.arange(len(self))[:, None]
        low = np.zeros(np.broadcast_shapes(q.shape, member.shape), dtype=int)
        high = low + len(self._nodes) - 1
        while (high - low > 1).any():
            middle = (low + high) // 2
            under = below[row, member, middle] < q
            low, high = np.where(under, middle, low), np.where(under, high, middle)
        left, right = (row, member, low), (row, member, high)
        share = (q - below[left]) / np.maximum(below[right] - below[left], 1e-300)
        u = cells.quantile(share.clip(0, 1), log_p[right] - log_p[left])
        y = np.sinh(v[left] + u * (v[right] - v[left])) * members.scale[row, member]
        return (y + members.location[row, member]).clip(*self._bounds)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        p = q.clip(1e-60, 1 - 1e-15)
        # The mixture's quantile lies between those of its members.
        each = self._member_quantiles(p[..., None], np.arange(self._table.v.shape[1]))
        low, high = each.min(axis=-1), each.max(axis=-1)
        found = find_root(
            lambda y, p, row: self._cdf_of_rows(y, row) / p - 1,
            (low, high),
            args=(p, np.arange(len(self))),
            tolerances={"fatol": 1e-12},
        )
        # Rounding can spoil a bracket whose end is already the answer.
        nearer = np.where(np.abs(found.f_bracket[0]) < np.abs(found.f_bracket[1]), low, high)
        return np.select([q == 0, q == 1, found.success], [*self._bounds, found.x], nearer)

    def _rvs(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return self.from_uniform(rng.random((size, len(self))))

    def from_uniform(self, uniform: np.ndarray) -> np.ndarray:
        """Draws (m, n) from as many uniform numbers, each of which picks a member and a place."""
        weights, row = self._table.members.weights, np.arange(len(self))
        ends = weights.cumsum(axis=1)
        member = (uniform[..., None] >= ends[:, :-1]).sum(axis=-1)
        q = (ends[row, member] - uniform) / np.maximum(weights[row, member], 1e-300)
        return self._member_quantiles(q.clip(1e-15, 1 - 1e-15)[..., None], member[..., None])[
            ..., 0
        ]

    def _exponential_moment(self, power: int) -> np.ndarray:
        """E[exp(power·v)] of each member, (n, M)."""
        _, v, log_p, _ = self._table
        tilted = log_p + power * v
        return cells.mass(np.diff(v), tilted[..., :-1], tilted[..., 1:]).sum(axis=2)

    def _mean_sinh(self) -> np.ndarray:
        return (self._exponential_moment(1) - self._exponential_moment(-1)) / 2

    def _mean(self) -> np.ndarray:
        members = self._table.members
        return np.vecdot(members.weights, members.location + members.scale * self._mean_sinh())

    def _variance(self) -> np.ndarray:
        members, first = self._table.members, self._mean_sinh()
        second = (self._exponential_moment(2) + self._exponential_moment(-2) - 2) / 4
        means = members.location + members.scale * first
        between = (means - np.vecdot(members.weights, means)[:, None]) ** 2
        within = members.scale**2 * np.maximum(second - first**2, 0)
        return np.vecdot(members.weights, within + between)

    def _outlines(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        members, v, _, _ = self._table
        # The outermost cells hold no mass to speak of.
        y = members.location[..., None] + members.scale[..., None] * np.sinh(v[..., 1:-1])
        y = np.sort(y.reshape(len(self), -1).clip(*self._bounds), axis=1)
        for points, log_p in zip(y, self.logpdf(y.T).T, strict=True):
            points, first = np.unique(points, return_index=True)
            yield points, log_p[first]


def _warp(y: np.ndarray, members: Members, row: np.ndarray | slice) -> np.ndarray:
    """Shapes: y (..., n) → v (..., n, M)."""
    return np.arcsinh((y[..., None] - members.location[row]) / members.scale[row])
