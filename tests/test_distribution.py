"""The kinds of distribution against closed forms, and the broadcasting that they share."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import quad

from nkc import _arrays
from nkc._distributions import cells
from nkc._distributions.grid import GridDistribution
from nkc._distributions.mixture import MixtureDistribution

SLOPES = np.array([0.5, 1.0, 2.0])


def mixture(weights, means, stds):
    def components(X):
        parts = (np.log(weights), np.c_[means], np.c_[stds])
        return tuple(np.repeat(part[None], len(X), axis=0) for part in parts)

    return MixtureDistribution(np.zeros((1, 1)), components, len(weights), 1)


@pytest.fixture
def laplaces():
    """Three rows; the middle one is exactly a standard Laplace around 2."""
    nodes = np.array([-1.0, 0.5, 2.0, 2.1, 6.0])
    return GridDistribution(SLOPES[:, None], nodes, -np.abs(nodes - 2)[:, None], tail=1.0)


def test_grid_kind_reproduces_a_laplace(laplaces):
    dist, true = laplaces[1], stats.laplace(2)
    y, q = np.linspace(-9, 12, 43), np.linspace(0.001, 0.999, 37)
    np.testing.assert_allclose(dist.logpdf(y), true.logpdf(y))
    np.testing.assert_allclose(dist.cdf(y), true.cdf(y))
    np.testing.assert_allclose(dist.ppf(q), true.ppf(q))
    np.testing.assert_allclose([dist.mean()[0], dist.std()[0]], [true.mean(), true.std()])
    np.testing.assert_allclose(dist.modes()[0], [2])
    np.testing.assert_allclose(dist.hdr(0.99)[0], [true.interval(0.99)])


def test_a_flat_density_has_a_central_region():
    flat = GridDistribution(np.zeros((1, 1)), np.linspace(0, 1, 9), np.ones((9, 1)), tail=1e-9)
    np.testing.assert_allclose(flat.hdr(0.6)[0], [[0.2, 0.8]], atol=1e-4)
    assert len(flat.modes()[0]) == 1


@given(rise=st.floats(-40, 40), share=st.floats(0, 1))
def test_cell_formulas_equal_numerical_integrals(rise, share):
    def integral(f, top=1):
        return quad(lambda u: f(u) * np.exp(rise * u - max(rise, 0)), 0, top)[0]

    total, r = integral(lambda u: 1), np.array(rise)
    mean = integral(lambda u: u) / total
    assert cells.mass(1, -max(r, 0), min(r, 0)) == pytest.approx(total)
    assert cells.mean(r) == pytest.approx(mean)
    assert cells.variance(r) == pytest.approx(integral(lambda u: (u - mean) ** 2) / total, rel=1e-4)
    assert integral(lambda u: 1, cells.quantile(share, r)) / total == pytest.approx(share, abs=1e-8)


@given(seed=st.integers(0, 2**32), sharpness=st.sampled_from([0, 1e-9, 1, 100, 1e5]))
def test_any_grid_density_has_consistent_quantiles(seed, sharpness):
    rng = np.random.default_rng(seed)
    nodes = np.cumsum(rng.uniform(0.01, 1, 12))
    dist = GridDistribution(
        sharpness * rng.normal(size=(4, 2)), nodes, rng.normal(size=(12, 2)), 0.1
    )
    q = np.sort(rng.uniform(size=(20, 1)), axis=0)
    quantiles = dist.ppf(q)
    assert np.all(np.diff(quantiles, axis=0) >= 0)
    np.testing.assert_allclose(dist.cdf(quantiles), np.tile(q, 4), atol=1e-6)
    for row, region in enumerate(dist.hdr(0.8)):
        assert np.diff(dist[row].cdf(region)).sum() == pytest.approx(0.8, abs=1e-3)


def test_mixture_kind_reproduces_a_normal():
    dist, true = mixture([0.3, 0.7], [1.0, 1.0], [2.0, 2.0]), stats.norm(1, 2)
    q = np.array([1e-30, 0.2, 0.5, 1 - 1e-13])
    np.testing.assert_allclose(dist.ppf(q), true.ppf(q))
    np.testing.assert_allclose(dist.logpdf([-500, 0.3]), true.logpdf([-500, 0.3]))
    np.testing.assert_allclose(dist.modes()[0], [1])
    np.testing.assert_allclose(dist.hdr(0.9)[0], [true.interval(0.9)], atol=1e-3)


@pytest.mark.parametrize("std", [0.5, 1e-4])
def test_separate_modes_give_separate_pieces(std):
    dist = mixture([0.5, 0.5], [-3.0, 3.0], [std, std])
    expected = [stats.norm(mean, std).interval(0.9) for mean in (-3, 3)]
    np.testing.assert_allclose(dist.hdr(0.9)[0], expected, atol=0.03 * std)


def test_modes_come_highest_first_and_faint_ones_are_dropped():
    dist = mixture([0.3, 0.68, 0.02], [-4.0, 0.0, 4.0], [0.3] * 3)
    np.testing.assert_allclose(dist.modes()[0], [0, -4], atol=1e-6)
    np.testing.assert_allclose(dist.modes(prominence=0.01)[0], [0, -4, 4], atol=1e-6)


@pytest.mark.parametrize(
    ("given_shape", "shape"),
    [((), (3,)), ((3,), (3,)), ((5, 1), (5, 3)), ((2, 4, 3), (2, 4, 3)), ((0, 1), (0, 3))],
)
def test_values_broadcast_as_in_scipy(laplaces, given_shape, shape):
    for method in (laplaces.logpdf, laplaces.cdf, laplaces.ppf):
        assert method(np.full(given_shape, 0.3)).shape == shape


def test_indexing_picks_rows(laplaces):
    stds = laplaces.std()
    for index in (1, -1, slice(1, None), [2, 0], SLOPES > 0.7):
        np.testing.assert_allclose(laplaces[index].std(), np.atleast_1d(stds[index]))
    assert [len(one) for one in laplaces] == [1, 1, 1]
    assert laplaces[:0].mean().shape == laplaces[:0].cdf(0).shape == (0,)


def test_answers_do_not_depend_on_the_size_of_blocks(laplaces, monkeypatch):
    values = np.linspace(0.1, 0.9, 12).reshape(4, 3)

    def answers():
        dists = (laplaces, mixture([0.4, 0.6], [0.0, 2.0], [1.0, 0.5])[[0, 0, 0]])
        return [f(values) for dist in dists for f in (dist.logpdf, dist.cdf, dist.ppf)]

    whole = answers()
    monkeypatch.setattr(_arrays, "BLOCK_ELEMENTS", 1)
    np.testing.assert_allclose(answers(), whole)


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("logpdf", np.zeros(5), r"do not pair up with 3 rows.*\[:, None\]"),
        ("ppf", 1.5, "from 0 to 1"),
        ("ppf", np.nan, "from 0 to 1"),
        ("interval", 90, "between 0 and 1"),
        ("hdr", 1, "between 0 and 1"),
        ("rvs", -1, "size must be"),
        ("modes", -0.1, "prominence"),
    ],
)
def test_bad_arguments_are_named(laplaces, method, argument, message):
    with pytest.raises(ValueError, match=message):
        getattr(laplaces, method)(argument)
