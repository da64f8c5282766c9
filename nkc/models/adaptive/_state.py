"""What a fitted AdaptiveNKC holds for each target: all that its predictions depend on.

These classes are the saved format. M counts the members, and G the nodes.
"""

from dataclasses import dataclass

import numpy as np

from nkc._distributions.discrete import Lattice
from nkc._distributions.warp import Warp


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
class Trend:
    """The location gains ``slope`` for each unit of the input ``column`` beyond ``origin``.

    At D ranges beyond that input's training range, the variance gains ``drift`` · D · (1 + D).
    """

    column: int
    origin: float
    slope: float
    drift: float


@dataclass(frozen=True)
class Density:
    """The members. In units of ``scale`` about ``location``, warp(y) = μ + knee · τ · sinh(v).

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
    warp: Warp = Warp()
    trend: Trend | None = None


@dataclass(frozen=True)
class Fallback:
    """The base density with τ = ``width``, which takes over where the members cannot be trusted.

    At a distance ``grace`` + D outside the inputs' ranges, they keep (1 − ``weight``) ·
    exp(−``decay`` · D²) of the mass. They lose the share ``doubt`` of that to an unseen category
    or an unexpected gap. Where they lose nothing, it is at most ``ratio`` times as wide as they
    are, so that it cannot swamp their variance.
    """

    weight: float
    width: float
    decay: float
    doubt: float
    grace: float
    ratio: float


@dataclass(frozen=True)
class Piles:
    """K ranges with ``ends`` (K, 2), each with a flat density and a classifier's probability.

    A pile is a point mass if it has a value in ``points`` (K,), and otherwise that holds NaN.

    ``shares`` (K + 1,) are the overall probabilities; the last is that of no pile. Beyond its
    edge at |v| = 1, a pile's log-density falls by ``edge_slope`` for each unit of v. The
    edges of a point mass's cell slope over the share ``blur`` of it to each side.
    """

    ends: np.ndarray
    points: np.ndarray
    shares: np.ndarray
    edge_slope: float
    blur: float
    classifier: Network


@dataclass(frozen=True)
class Factor:
    """The model of one target. With a ``lattice``, the target is its smooth part rounded.

    The members lie within ``bounds`` (2,). The fallback lies within ``outer_bounds``, which leave
    out the limits that the rows only suggest, so a target beyond those is not impossible.
    """

    inputs: Inputs
    density: Density
    fallback: Fallback
    bounds: np.ndarray
    outer_bounds: np.ndarray
    piles: Piles | None = None
    lattice: Lattice | None = None
