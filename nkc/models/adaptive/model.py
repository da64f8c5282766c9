"""The estimator."""

import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from nkc import _checks
from nkc._arrays import Seed, blocks, generator
from nkc._distributions.chain import ChainDistribution
from nkc._tables import encoding, frames, names
from nkc.distribution import Distribution
from nkc.estimator import ConditionalDensityEstimator
from nkc.models.adaptive import _inputs, _prediction, _target
from nkc.models.adaptive._recipe import Recipe, recipe_for
from nkc.models.adaptive._state import Factor
from nkc.models.adaptive._target import Data

# In ranges of a column; the broad density has 15% of the weight by then.
_WARNING_DISTANCE = 0.2


class AdaptiveNKC(ConditionalDensityEstimator):
    r"""This package's extension of NKC, and the model to use on your own data.

    .. math:: p(y \mid x) = \frac{q_0(u)\, e^{w(u)^\top h(x)}}{\tau(x)\, Z(x)},
              \quad u = \frac{y - \mu(x)}{\tau(x)}

    The network also gives a location and a scale, and the kernel part shapes the residual
    around a Student-t base :math:`q_0`. Training maximises the likelihood, and the prediction
    mixes several members. Far from the training inputs it widens to a density that ignores x.
    Sizes and rates follow from the number of rows, so there is nothing to tune.

    Args:
        d: Number of terms in :math:`w^\top h` that vary with x.
        n_members: Networks in the mixture. Each validates on different rows.
        epochs: Passes over the rows; by default, a number that suits the table.
        bounds: Known limits ``(low, high)`` of the target, either of which may be ``None``.
            With several targets, one pair for all or a list of pairs.
        device: Where torch trains. Prediction runs on the CPU.
        verbose: Whether a fit that takes over a few seconds shows a progress bar.
        random_state: Seed of the folds, initial weights and batches.

    Attributes:
        validation_loss_ (numpy.ndarray): Negative log-likelihood in y's units, of shape
            (members, checks during training), summed over the targets.
        n_targets_ (int): Number of columns of y. They are modelled one after another.
    """

    validation_loss_: np.ndarray
    _factors: list[Factor]

    def __init__(
        self,
        d: int = 8,
        *,
        n_members: int = 4,
        epochs: int | None = None,
        bounds: Any = None,
        device: str = "cpu",
        verbose: bool = True,
        random_state: Seed = None,
    ) -> None:
        self.d = d
        self.n_members = n_members
        self.epochs = epochs
        self.bounds = bounds
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        validation: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> Self:
        """Fit to X ``(n, dx)`` and y ``(n,)`` or ``(n, k)``.

        ``sample_weight`` gives each row's relative weight; rows of weight 0 are left out. Given
        a ``validation`` pair ``(X, y)``, every member validates on it and every row trains.
        """
        # Prediction needs no torch, which takes seconds to import.
        from nkc import _training
        from nkc.models.adaptive.training._fitting import Fitter

        with self._fitting():
            _checks.check_count("d", self.d, least=0)
            _checks.check_count("n_members", self.n_members)
            if self.epochs is not None:
                _checks.check_count("epochs", self.epochs)
            device, rng = _training.usable_device(self.device), generator(self.random_state)
            X, y, weights = _weighted_rows(X, y, sample_weight)
            inputs, targets = self._training_data(X, y, standardize=False)
            held = None if validation is None else self._validation_data(validation)
            bounds = _checked_bounds(self.bounds, np.vstack([targets, *(held or ())[1:]]))
            steps = self._recipe(len(inputs)).steps * self.n_targets_
            described = [_target.describe(column) for column in targets.T]
            _warn_of_ties(described, y)

            with _training.progress_bar(self, steps) as progress:
                fitter = Fitter(self.d, self.n_members, self._recipe, device, rng, progress)
                fits = [
                    fitter.fit(
                        _link(j, inputs, targets, weights),
                        None if held is None else _link(j, *held, None),
                        described[j],
                        bounds[j],
                    )
                    for j in range(self.n_targets_)
                ]
            self._factors, losses = map(list, zip(*fits, strict=True))
            # A factor with piles trains on fewer rows, and may have made fewer checks.
            checks = min(part.shape[1] for part in losses)
            self.validation_loss_ = np.sum([part[:, -checks:] for part in losses], axis=0)
        return self

    def predict_distribution(self, X: ArrayLike) -> Distribution:
        """The distribution of y for each row of X. It warns of rows unlike the training rows."""
        inputs, unfamiliar = self._encoded(X)
        self._warn_of_extrapolation(inputs)
        return self._distribution(inputs, unfamiliar)

    def _recipe(self, n_rows: int) -> Recipe:
        return recipe_for(n_rows, self.epochs)

    def _warn_of_extrapolation(self, X: np.ndarray) -> None:
        far, inputs = np.zeros(X.shape, dtype=bool), self._factors[0].inputs
        for rows in blocks(*X.shape):
            far[rows] = _inputs.distances_outside(inputs, X[rows]) > _WARNING_DISTANCE
        if far.any():
            labels = encoding.feature_names(self._plans) if self._plans else range(X.shape[1])
            culprits = dict.fromkeys(labels[j] for j in np.flatnonzero(far.any(axis=0)))
            warnings.warn(
                f"Extrapolation: {far.any(axis=1).sum()} row(s) lie far outside the training range "
                f"of column(s) {names.listing(culprits)}. Their predictions widen towards the "
                "overall spread of the target.",
                _checks.DataWarning,
                stacklevel=3,
            )

    def _distribution(self, X: np.ndarray, unfamiliar: np.ndarray | bool = False) -> Distribution:
        rows = np.column_stack([X, np.broadcast_to(unfamiliar, len(X))])
        factors = [partial(_prediction.distribution, factor) for factor in self._factors]
        return ChainDistribution(rows, factors) if factors[1:] else factors[0](rows, rows[:, :0])


def _link(j: int, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Data:
    """Target j, with the earlier targets among its inputs."""
    inputs = np.hstack([X, y[:, :j]]) if j else X
    return Data(inputs, y[:, j], np.ones(len(X)) if weights is None else weights)


def _warn_of_ties(targets: list[_target.Target], y: Any) -> None:
    several = [f"y[:, {j}]" for j in range(len(targets))]
    labels = getattr(y, "columns", several if targets[1:] else [getattr(y, "name", None) or "y"])
    piles = [
        f"{str(label)!r} is exactly {target.pile:g} in {target.pile_share:.0%} of the rows"
        for label, target in zip(labels, targets, strict=True)
        if target.heavily_tied
    ]
    if piles:
        warnings.warn(
            f"Heavy ties: {'; '.join(piles)}. A density can only draw that as a narrow peak, so "
            "trust the quantiles more than the log-likelihood.",
            _checks.DataWarning,
            stacklevel=3,
        )


def _weighted_rows(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, np.ndarray | None]:
    """The rows of positive weight, before anything is learnt from them, and weights of mean 1."""
    if sample_weight is None or y is None:
        return X, y, None
    weights = np.asarray(sample_weight, dtype=float)
    frames.warn_if_misaligned(X, y=None if weights.all() else y, sample_weight=sample_weight)
    X, y = (p if hasattr(p, "iloc") else np.asarray(p) for p in map(frames.as_pandas, (X, y)))
    if not weights.shape == X.shape[:1] == y.shape[:1]:
        raise ValueError(
            "sample_weight must have one entry for each row of X and y; their shapes are "
            f"{weights.shape}, {X.shape} and {y.shape}."
        )
    if not np.all(np.isfinite(weights) & (weights >= 0)) or not weights.any():
        raise ValueError("sample_weight must be finite and not negative, and not all zero weights.")
    kept = weights > 0
    return X[kept], y[kept], weights[kept] / weights[kept].mean()


def _checked_bounds(bounds: Any, y: np.ndarray) -> np.ndarray:
    """Shape (k, 2), with infinities for no limit."""
    try:
        given = np.array((None, None) if bounds is None else bounds, dtype=float)
        if given.shape not in [(2,), (y.shape[1], 2)]:
            raise ValueError
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds must be a pair (low, high), or one pair for each target, not {bounds!r}."
        ) from None
    limits = np.broadcast_to(np.where(np.isnan(given), [-np.inf, np.inf], given), (y.shape[1], 2))
    for (low, high), column in zip(limits, y.T, strict=True):
        if not low < high:
            raise ValueError(f"bounds must have low < high, not ({low:g}, {high:g}).")
        if (outside := column[(column < low) | (column > high)]).size:
            raise ValueError(
                f"{outside.size} target(s), such as {outside[0]:g}, lie outside "
                f"bounds=({low:g}, {high:g})."
            )
    return limits.copy()
