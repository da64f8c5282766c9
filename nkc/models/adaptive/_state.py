"""What a fitted AdaptiveNKC holds for each target: all that its predictions depend on.

These classes are the saved format. M counts the members, and G the nodes.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Inputs:
    """Each input's training range and robust scale, all (dx,).

    The networks see inputs at most ``margin`` ranges outside the training rows, and squashed
    beyond ``knee`` scales.
    """

    low: np.ndarray
    high: np.ndarray
    location: np.ndarray
    scale: np.ndarray
    margin: np.ndarray
    knee: float


@dataclass(frozen=True)
class Network:
    """M SiLU networks: weights (M, fan-in, fan-out) and biases (M, 1, fan-out) for each layer.

    The outputs are μ, log τ and h. The inputs times ``linear`` (M, dx, 1) are added to μ.
    """

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    linear: np.ndarray


@dataclass(frozen=True)
class Density:
    """The members. In units of ``scale`` about ``location``, y = μ + knee · τ · sinh(v).

    At the ``nodes`` (G,), the log-density of v is ``log_base`` (G,) + h·``w`` (M, d + 1, G).
    """

    location: float
    scale: float
    knee: float
    least_log_scale: float
    nodes: np.ndarray
    log_base: np.ndarray
    w: np.ndarray
    network: Network


@dataclass(frozen=True)
class Fallback:
    """The base density with τ = ``width``, which takes over where the members cannot be trusted.

    At a distance D outside the inputs' ranges, they keep (1 − ``weight``) · exp(−``decay`` · D²)
    of the mass. They lose the share ``doubt`` of that to an unseen category or an unexpected gap.
    """

    weight: float
    width: float
    decay: float
    doubt: float


@dataclass(frozen=True)
class Piles:
    """K ranges with ``ends`` (K, 2), each with a flat density and a classifier's probability.

    ``shares`` (K + 1,) are the overall probabilities; the last is that of no pile. Beyond its
    edge at |v| = 1, a pile's log-density falls by ``edge_slope`` for each unit of v.
    """

    ends: np.ndarray
    shares: np.ndarray
    edge_slope: float
    classifier: Network


@dataclass(frozen=True)
class Factor:
    """The model of one target, which lies within ``bounds`` (2,)."""

    inputs: Inputs
    density: Density
    fallback: Fallback
    bounds: np.ndarray
    piles: Piles | None = None
