"""Hamiltonian Monte Carlo, with one chain for each draw."""

from collections.abc import Callable

import numpy as np

_TUNING, _TRANSITIONS, _LEAPS = 10, 20, 10
_WANTED_ACCEPTANCE = 0.8

Function = Callable[[np.ndarray], np.ndarray]


def hmc(
    log_q: Function, gradient: Function, start: np.ndarray, step: float, rng: np.random.Generator
) -> np.ndarray:
    """The last states (n, d) of chains from ``start``. The first transitions tune the step."""
    y, height, slope = start.copy(), log_q(start), gradient(start)
    for transition in range(_TUNING + _TRANSITIONS):
        # A random step keeps a trajectory from returning to where it began.
        size = step * rng.uniform(0.5, 1.5, (len(y), 1))
        new, new_slope, momentum = y, slope, rng.standard_normal(y.shape)
        energy = np.square(momentum).sum(axis=1) / 2 - height
        for _ in range(_LEAPS):
            momentum = momentum + size / 2 * new_slope
            new = new + size * momentum
            new_slope = gradient(new)
            momentum = momentum + size / 2 * new_slope
        new_height = log_q(new)
        gain = np.square(momentum).sum(axis=1) / 2 - new_height - energy
        accept = gain < rng.exponential(size=len(y))
        y[accept], height[accept], slope[accept] = (
            new[accept],
            new_height[accept],
            new_slope[accept],
        )
        if transition < _TUNING:
            step *= np.exp(1.5 * (accept.mean() - _WANTED_ACCEPTANCE))
    return y
