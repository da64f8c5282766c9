"""Small helpers for arrays and random numbers that every layer uses."""

from collections.abc import Iterator

import numpy as np

Seed = int | np.random.Generator | np.random.RandomState | None

# Elements in one working array: 8 MB of float64, which stays in a processor's cache.
BLOCK_ELEMENTS = 2**20


def blocks(n: int, elements_each: int) -> Iterator[slice]:
    """Cut n items into runs that are small enough to work on at once."""
    size = max(1, BLOCK_ELEMENTS // max(1, elements_each))
    return (slice(start, min(start + size, n)) for start in range(0, n, size))


def generator(random_state: Seed) -> np.random.Generator:
    """A generator that can spawn independent streams and never touches NumPy's global one."""
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(
            "random_state must be None, an integer of at least 0 or a NumPy generator, "
            f"not {random_state!r}."
        ) from None
