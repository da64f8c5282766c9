import numpy as np
import pytest
from scipy.integrate import simpson
from scipy.special import logsumexp
from scipy.stats import norm

from nkc.baselines import CVAE, LSCDE, lscde
from nkc.data import make_branches


def kernel(a, b, width):
    return np.exp(-np.square(a[:, None] - b).sum(-1) / (2 * width**2))


def least_squares_weights(X, y, u, v, width, penalty):
    """Minimise ½ mean ∫r² dy − mean r + ½λ‖α‖², with the integral done numerically."""
    grid = np.linspace(-12, 12, 4001)
    a, c = kernel(X, u, width), kernel(grid[:, None], v, width)
    H = a.T @ a / len(X) * simpson(c[:, :, None] * c[:, None], x=grid, axis=0)
    h = (a * kernel(y, v, width)).mean(0)
    return np.maximum(np.linalg.solve(H + penalty * np.eye(len(h)), h), 0)


def log_density(X, y, u, v, width, alpha):
    with np.errstate(divide="ignore"):
        log_a = np.log(alpha) - np.square(X[:, None] - u).sum(-1) / (2 * width**2)
    return logsumexp(log_a + norm.logpdf(y, v.T, width), axis=1) - logsumexp(log_a, axis=1)


def test_lscde_equals_leave_one_out_done_the_long_way(rng):
    X = rng.normal(size=(14, 3))
    y = X[:, :1] + 0.3 * rng.normal(size=(14, 1))
    widths, penalties = [0.04, 0.5, 1.5], [1e-3, 0.1]
    # With every row a centre and a fold, nothing depends on the seed.
    model = LSCDE(widths=widths, penalties=penalties, n_folds=14, standardize=False).fit(X, y)
    expected = np.zeros((3, 2))
    for w, p, i in np.ndindex(3, 2, 14):
        rest = np.arange(14) != i
        alpha = least_squares_weights(X[rest], y[rest], X, y, widths[w], penalties[p])
        expected[w, p] -= log_density(X[[i]], y[[i]], X, y, widths[w], alpha)[0] / 14
    np.testing.assert_allclose(model.validation_loss_[1:], expected[1:], rtol=1e-6)
    assert np.isfinite(model.validation_loss_[0]).all()
    w, p = np.unravel_index(expected.argmin(), expected.shape)
    assert (model.width_, model.penalty_) == (widths[w], penalties[p])
    alpha = least_squares_weights(X, y, X, y, model.width_, model.penalty_)
    np.testing.assert_allclose(
        model.predict_distribution(X + 1).logpdf(y[:, 0]),
        log_density(X + 1, y, X, y, model.width_, alpha),
        rtol=1e-6,
    )


def test_lscde_scores_held_out_rows_exactly_where_every_kernel_underflows(rng):
    X, u = rng.normal(size=(2, 30, 300))
    y, v = rng.normal(size=(2, 30, 1))
    alpha = rng.uniform(size=(2, 30)) * (rng.uniform(size=(2, 30)) < 0.5)
    found = lscde._log_likelihood_sums((X, y), (u, v), [0.03], [alpha])[0]
    np.testing.assert_allclose(found, [log_density(X, y, u, v, 0.03, a).sum() for a in alpha])


@pytest.mark.parametrize("model", [CVAE(epochs=40, random_state=0), LSCDE(n_centers=200)], ids=repr)
def test_baselines_come_near_a_known_density(model):
    X, y, truth = make_branches(8000, random_state=0)
    model.set_params(random_state=0).fit(X[:3000], y[:3000])
    gap = truth(X[3000:]).logpdf(y[3000:]).mean() - model.score(X[3000:], y[3000:])
    assert -0.01 < gap < 0.12
