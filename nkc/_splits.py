"""Which rows are held out from training."""

import numpy as np

from nkc._checks import check_fraction


def held_out_rows(n: int, fraction: float, rng: np.random.Generator) -> list[np.ndarray]:
    """Validation rows and training rows."""
    check_fraction("validation_fraction", fraction)
    return np.split(rng.permutation(n), [int(np.clip(round(fraction * n), 1, n - 2))])


def partition(n: int, parts: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The validation rows of each fold of a cross-validation."""
    return np.array_split(rng.permutation(n), parts)


def folds(n: int, held_out: int, members: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Each member's validation rows and training rows. Folds differ, so every row trains some."""
    order = rng.permutation(n)
    rotated = np.stack([np.roll(order, -member * held_out) for member in range(members)])
    return np.split(rotated, [held_out], axis=1)
