"""Initial weights for stacks of dense layers."""

from collections.abc import Callable

import numpy as np

Sampler = Callable[[np.random.Generator, tuple[int, int, int]], np.ndarray]

# Shapes are (candidates, fan-out, fan-in).
INITIALISERS: dict[str, Sampler] = {
    "glorot": lambda rng, shape: rng.uniform(-1, 1, shape) * np.sqrt(6 / (shape[1] + shape[2])),
    "he": lambda rng, shape: rng.normal(0, np.sqrt(2 / shape[2]), shape),
    "small": lambda rng, shape: rng.normal(0, 0.01, shape),
}


def initial_layer(
    candidates: int, fan_in: int, fan_out: int, rng: np.random.Generator, init: str = "glorot"
) -> np.ndarray:
    """Shape (candidates, fan_out, fan_in + 1): the last column holds the biases, all zero."""
    weights = INITIALISERS[init](rng, (candidates, fan_out, fan_in))
    return np.pad(weights, [(0, 0), (0, 0), (0, 1)])
