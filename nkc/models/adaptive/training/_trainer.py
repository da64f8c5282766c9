"""Training AdaptiveNKC's members by maximum likelihood, as one stack."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from nkc._training import Parameters, as_array, flushing_denormals, one_thread
from nkc.models.adaptive.training import _gradient
from nkc.models.adaptive.training._network import Likelihood, Objective

_CHECKS = 50
# Steps take the exact Z once the trapezoid rule costs this many nats: it would blunt sharp peaks.
_LARGEST_GAP = 0.01
_MOST_VALIDATION_ROWS = 10_000


@dataclass(frozen=True)
class Recipe:
    """Every setting that follows from the number of rows. The ablation switches the last four."""

    hidden: tuple[int, ...]
    n_kernels: int
    batch_size: int
    steps: int
    rate: float
    kernel_rate: float
    weight_decay: float
    gate_penalty: float
    kernel_penalty: float
    held_out: int
    location_and_scale: bool = True
    gates: bool = True
    kernels: bool = True
    base_freedom: float = 5


def recipe_for(n: int, epochs: int | None) -> Recipe:
    batch_size = min(n, int(np.clip(2 * math.sqrt(n), 32, 512)))
    steps = min(10 * n, 1000) + 30 * math.sqrt(n) if epochs is None else epochs * n / batch_size
    fraction = 0.25 if n < 100 else 0.1
    return Recipe(
        hidden=(64, 64, 64),
        n_kernels=int(np.clip(4 * n ** (1 / 3), 12, 56)),
        batch_size=batch_size,
        steps=math.ceil(steps),
        rate=7e-3,
        kernel_rate=1e-1,
        weight_decay=min(0.002 * math.sqrt(n), 0.1),
        gate_penalty=0.05 / math.sqrt(n),
        kernel_penalty=0.3 / n,
        held_out=int(np.clip(fraction * n, 1, _MOST_VALIDATION_ROWS)),
    )


class Data(NamedTuple):
    """Scaled X (n, dx), y (n,), and weights (n,) of mean 1."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Data":
        weights = self.weights[rows]
        return Data(self.X[rows], self.y[rows], weights / weights.mean())


def train(
    start: Parameters,
    likelihood: Objective,
    data: Data,
    rows: list[np.ndarray],
    recipe: Recipe,
    step: float,
    bounds: np.ndarray,
    rng: np.random.Generator,
    progress: tqdm,
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each member's best running average of its weights, and validation losses (members, checks).

    ``rows`` are as `folds` gives them. Targets are spread over their rounding ``step`` afresh in
    every batch, so nothing finer can be learnt.
    """
    tensor = partial(torch.as_tensor, dtype=torch.float32, device=start["gate"].device)
    X = data.X.astype(np.float32)

    def batch(chosen: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        y = data.y[chosen]
        if step:
            y = rng.uniform(*((y + half).clip(*bounds) for half in (-step / 2, step / 2)))
        return tensor(X.take(chosen, axis=0)), tensor(y), tensor(data.weights[chosen])

    held, training = rows
    held_batches = [batch(part) for part in np.array_split(held, held.shape[1] // 512 + 1, axis=1)]
    held_weight = tensor(data.weights[held].sum(axis=1))
    live, average, best = ({name: v.clone() for name, v in start.items()} for _ in range(3))
    gradient = (
        _gradient.ByHand(likelihood)
        if isinstance(likelihood, Likelihood) and likelihood.bounds is None
        else partial(_gradient.by_autograd, likelihood)
    )
    optimiser = _AdamW(live, recipe)
    lowest, history = tensor(np.full(len(held), np.inf)), []
    exact = False
    checks = set(np.ceil(np.linspace(0, 1, _CHECKS + 1)[1:] ** 1.5 * recipe.steps).astype(int))

    with one_thread(), flushing_denormals(), torch.no_grad():
        batches = _batches(training, recipe.batch_size, rng)
        for done, chosen in zip(range(1, recipe.steps + 1), batches, strict=False):
            x, y, w = batch(chosen)
            gradients = gradient(live, x, y, w / y.shape[1], exact)
            # An L1 penalty on the gates, and an L2 penalty on the kernel coefficients.
            gradients["gate"].add_(live["gate"].sign(), alpha=recipe.gate_penalty)
            gradients["alpha"].add_(live["alpha"], alpha=2 * recipe.kernel_penalty)
            _freeze(gradients, recipe)
            optimiser.step(gradients, done)
            # The average spans about the last twentieth of the steps so far.
            torch._foreach_lerp_([*average.values()], [*live.values()], min(1, 20 / done))
            if done in checks:
                gap = likelihood(live, x, y, True) - likelihood(live, x, y, False)
                exact = exact or bool(gap.mean() > _LARGEST_GAP)
                total = sum(
                    (likelihood(average, x, y, True) * w).sum(1) for x, y, w in held_batches
                )
                history.append(-total / held_weight)
                better = history[-1] < lowest
                lowest[better] = history[-1][better]
                for name, value in average.items():
                    best[name][better] = value[better]
            progress.update()
    losses = as_array(torch.stack(history, 1))
    return {name: as_array(value) for name, value in best.items()}, losses


def _freeze(gradients: Parameters, recipe: Recipe) -> None:
    """A part with no gradient keeps its starting value, at which it has no effect."""
    if not recipe.location_and_scale:
        gradients["linear"].zero_()
        for kind in ("weight", "bias"):
            gradients[f"{kind}{len(recipe.hidden)}"][..., :2] = 0
    for name, learnt in (("gate", recipe.gates), ("alpha", recipe.kernels)):
        if not learnt:
            gradients[name].zero_()


def _batches(rows: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    while True:
        yield from np.array_split(rng.permuted(rows, axis=1), max(1, rows.shape[1] // size), axis=1)


class _AdamW:
    """Torch's fused AdamW step, without the bookkeeping that would outweigh so small a model.

    The rate rises over the first tenth of the steps, then falls along a cosine.
    """

    def __init__(self, live: Parameters, recipe: Recipe) -> None:
        self._live, self._steps = live, recipe.steps
        self._count = live["gate"].new_zeros(())
        self._means, self._squares = (
            {name: torch.zeros_like(value) for name, value in live.items()} for _ in range(2)
        )
        matrices = [name for name in live if name.startswith("weight")]
        self._groups = [
            (matrices, recipe.rate, recipe.weight_decay),
            ([name for name in live if name not in (*matrices, "alpha")], recipe.rate, 0.0),
            (["alpha"], recipe.kernel_rate, 0.0),
        ]

    def step(self, gradients: Parameters, done: int) -> None:
        share = (done - 0.5) / self._steps
        factor = min(10 * share, (1 + math.cos(math.pi * share)) / 2)
        self._count += 1
        for names, rate, decay in self._groups:
            torch._fused_adamw_(
                [self._live[name] for name in names],
                [gradients[name].contiguous() for name in names],
                [self._means[name] for name in names],
                [self._squares[name] for name in names],
                [],
                [self._count] * len(names),
                lr=rate * factor,
                beta1=0.9,
                beta2=0.98,
                weight_decay=decay,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )
