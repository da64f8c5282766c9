"""The classifier that gives each pile its probability. The features h serve as its logits."""

import numpy as np
from torch import Tensor

from nkc._training import Parameters
from nkc.models.adaptive.training import _network


def initial_parameters(
    members: int, sizes: list[int], shares: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """It starts by giving every row the classes' overall ``shares`` (K + 1,)."""
    start = _network.initial_parameters(members, sizes, len(shares) - 1, rng)
    start[f"weight{len(sizes) - 1}"][:] = 0
    start[f"bias{len(sizes) - 1}"][..., 2:] = 1 + np.log(shares[:-1] / shares[-1])
    return start


def log_likelihood(p: Parameters, X: Tensor, y: Tensor, exact: bool = True) -> Tensor:
    """Shapes: X (M, n, dx) and each row's class y (M, n) → (M, n)."""
    return _network.forward(p, X, 0.0)[2].log_softmax(2).gather(2, y.long()[..., None])[..., 0]
