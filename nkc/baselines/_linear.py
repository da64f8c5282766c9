"""The simple baseline of reports: a straight line with normal errors."""

import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import RidgeCV

from nkc._distributions.mixture import Components, MixtureDistribution
from nkc.distribution import Distribution
from nkc.estimator import ConditionalDensityEstimator


class LinearGaussian(ConditionalDensityEstimator):
    """Ridge regression, with the penalty and the noise from leave-one-out errors."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        with self._fitting():
            data = self._training_data(X, y, standardize=True)
            ridge = RidgeCV(np.logspace(-4, 4, 9)).fit(*data)
            self._slopes, self._intercept = np.atleast_2d(ridge.coef_).T, ridge.intercept_
            self._noise = np.sqrt(max(-ridge.best_score_, 1e-12))
        return self

    def _components(self, X: np.ndarray) -> Components:
        means = self._unscaled(X @ self._slopes + self._intercept)[:, None]
        stds = np.broadcast_to(self._noise * self._y_scale, means.shape)
        return np.zeros((len(X), 1)), means, stds

    def _distribution(self, X: np.ndarray) -> Distribution:
        return MixtureDistribution(X, copy.copy(self)._components, 1, self.n_targets_)
