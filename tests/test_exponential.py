"""KEF and KCEF against numerical minimisers, known values and known densities."""

import tracemalloc
from math import factorial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import cumulative_simpson, simpson

from nkc import KCEF, KEF, DataWarning
from nkc.models.exponential import _solvers
from nkc.models.exponential._expansion import Expansion, Kernel, Points, held_out_loss
from nkc.models.exponential._hmc import hmc
from nkc.models.exponential._lanczos import shifted_solutions

FOUR = np.array([[-1.0], [0.0], [0.5], [2.0]])
WIDTH, PENALTY, PRECISION = 1.3, 0.05, 0.25


def features(y, width, order=14):
    """Explicit φ with φ(y)ᵀφ(z) = k(y, z), from the Taylor series of exp(yᵀz/σ²)."""
    out = torch.ones(1, dtype=torch.float64)
    for u in y / width:
        powers = torch.stack([u**p / factorial(p) ** 0.5 for p in range(1, order)])
        own = torch.exp(-(u**2) / 2) * torch.cat([torch.ones(1), powers])
        out = torch.outer(out, own).flatten()
    return out


def tables(points):
    """φ (n, F), its gradient (n, d, F) and its Laplacian (n, F), by autograd."""

    def phi(y, x):
        inputs = features(x, 1.5, 9) if points.x is not None else torch.ones(1)
        return torch.outer(features(y, WIDTH), inputs).flatten()

    arguments = torch.tensor(points.y), torch.tensor(points.y if points.x is None else points.x)
    first = torch.func.jacfwd(phi)
    value, gradient, hessian = (
        torch.vmap(f)(*arguments) for f in (phi, first, torch.func.jacfwd(first))
    )
    return value, gradient.mT, hessian.diagonal(dim1=2, dim2=3).sum(2)


def minimiser(data, solver, basis):
    """Weights of φ that minimise the penalised objective within the solver's span, by L-BFGS."""
    value, gradient, laplacian = tables(data)
    span = {"full": torch.eye(value.shape[1]).double(), "lite": value[basis[0]]}.get(solver)
    span = torch.linalg.qr(gradient[basis].T).Q.T if span is None else torch.linalg.qr(span.T).Q.T
    theta = torch.zeros(len(span), dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS(
        [theta], 1, 300, tolerance_grad=1e-12, tolerance_change=0, line_search_fn="strong_wolfe"
    )

    def objective():
        optimiser.zero_grad()
        f = theta @ span
        score = gradient @ f - PRECISION * torch.tensor(data.y)
        total = (score.square().sum(1) / 2 + laplacian @ f).mean() + PENALTY / 2 * f @ f
        total.backward()
        return total

    optimiser.step(objective)
    return (theta @ span).detach(), objective().item()


@pytest.mark.parametrize(
    ("solver", "conditional"),
    [*((solver, False) for solver in _solvers.SOLVERS), ("full", True), ("nystrom", True)],
)
def test_each_closed_form_is_the_numerical_minimiser(solver, conditional, rng):
    data, new = (
        Points(rng.uniform(-1, 1, (6, 2)), rng.uniform(-0.6, 0.6, (6, 1)) if conditional else None)
        for _ in range(2)
    )
    basis = _solvers.draw_basis(solver, 6, 2, 4, rng)
    (f,) = _solvers.solve(solver, data, basis, Kernel(WIDTH, 1.5), [PENALTY], PRECISION, 0)
    weights, _ = minimiser(data, solver, basis)
    for ours, table in zip((f.value, f.gradient, f.laplacian), tables(new), strict=True):
        np.testing.assert_allclose(ours(new), table @ weights, rtol=1e-5, atol=1e-5)


def test_a_larger_span_reaches_a_lower_objective(rng):
    data = Points(rng.uniform(-1, 1, (6, 2)))
    three, six = (np.divmod(np.arange(2 * m), 2) for m in (3, 6))
    cases = ("nystrom", three), ("nystrom", six), ("full", six)
    assert np.all(np.diff([minimiser(data, *case)[1] for case in cases]) < -0.01)


@pytest.mark.parametrize(
    ("solver", "expected"),
    [
        ("full", [0.899194, 0.457115]),
        ("nystrom", [0.522317, -0.027057]),
        ("random_dimensions", [0.522317, -0.027057]),
        ("lite", [0.832205, 0.573076]),
    ],
)
def test_kef_gives_the_reference_values(solver, expected):
    model = KEF(solver, widths=1, penalties=0.1, jitter=0, standardize=False).fit(FOUR)
    f = model.score_samples([[0], [1]]) + model.log_partition()[0] - stats.norm(0, 2).logpdf([0, 1])
    np.testing.assert_allclose(f, expected, atol=1e-6)


def test_kcef_gives_the_reference_values():
    x = np.array([[0.0], [1.0], [-1.0], [0.5]])
    (f,) = _solvers.solve("full", Points(FOUR, x), None, Kernel(1, 1), [0.1], 0.25, 0)
    at = Points(np.array([[0.0], [1.0]]), np.zeros((2, 1)))
    np.testing.assert_allclose(f.value(at), [0.607003, 0.099762], atol=1e-6)
    # Two copies of each row pose the same problem, and are rows enough for the estimator.
    model = KCEF("full", widths=1, input_widths=1, penalties=0.1, standardize=False)
    dist = model.fit(np.tile(x, (2, 1)), np.tile(FOUR, (2, 1))).predict_distribution([[0]])
    f = dist.logpdf([0, 1]) - stats.norm(0, 2).logpdf([0, 1])
    assert f[0] - f[1] == pytest.approx(0.607003 - 0.099762, abs=2e-3)


@given(seed=st.integers(0, 2**32), d=st.integers(1, 4))
def test_derivatives_are_those_of_the_value(seed, d):
    rng = np.random.default_rng(seed)
    f = Expansion(
        Kernel(rng.uniform(0.5, 2)),
        Points(rng.normal(size=(5, d))),
        *(rng.normal(size=shape) for shape in (5, (5, d), None)),
    )
    y = rng.normal(size=(1, d))
    up, down = (f.value(Points(y + sign * 1e-3 * np.eye(d))) for sign in (1, -1))
    slope, curve = (up - down) / 2e-3, (up + down - 2 * f.value(Points(y))).sum() / 1e-6
    np.testing.assert_allclose(f.gradient(Points(y))[0], slope, rtol=1e-3, atol=1e-3)
    wanted = np.square(slope - 0.3 * y).sum() / 2 + curve - 0.3 * d
    assert held_out_loss(f, Points(y), 0.3) == pytest.approx(wanted, rel=1e-3, abs=1e-2)


@pytest.mark.parametrize("solver", _solvers.SOLVERS)
def test_kef_learns_a_correlated_normal(solver, rng):
    truth = stats.multivariate_normal([100, -3], [[49, 5], [5, 1]])
    X, new = truth.rvs(400, rng), truth.rvs(2000, rng)
    model = KEF(solver, widths=[1.4, 2.8], random_state=0).fit(X)
    assert -0.1 < model.score(new) - truth.logpdf(new).mean() < 0.01
    step = np.array([1e-4, 0])
    slope = (model.score_samples(new + step) - model.score_samples(new - step)) / 2e-4
    np.testing.assert_allclose(model.log_density_gradient(new)[:, 0], slope, atol=1e-5)
    (exact, change), (sampled, error) = map(model.log_partition, ("quadrature", "importance"))
    assert change < 1e-4 and abs(sampled - exact) < 4 * error < 0.1


def test_a_sampled_normaliser_is_right_within_its_error(rng):
    model = KEF(widths=1.4, penalties=0.01, n_centers=15, random_state=0)
    model.fit(rng.normal(size=(300, 3)))
    axis = np.linspace(-10, 10, 41)
    grid = np.stack(np.meshgrid(axis, axis, axis), -1).reshape(-1, 3)
    mass = np.exp(model.score_samples(grid)).sum() * 0.5**3
    assert abs(np.log(mass)) < 4 * model.log_partition()[1] < 0.1
    with pytest.raises(ValueError, match="one or two columns, not 3"):
        model.log_partition("quadrature")


def test_hmc_reaches_a_known_density_from_a_wrong_start(rng):
    std = np.array([0.5, 2.0])
    log_q, gradient = lambda y: -np.square(y / std).sum(1) / 2, lambda y: -y / std**2
    draws = hmc(log_q, gradient, np.full((3000, 2), 3.0), 0.05, rng)
    assert stats.kstest(draws / std, "norm").pvalue.min() > 1e-3


def test_draws_follow_the_fitted_density_across_separated_modes(rng):
    X = (rng.choice([-3, 3], 400, p=[0.7, 0.3]) + 0.5 * rng.normal(size=400))[:, None]
    model = KEF(widths=0.5, penalties=1e-2, n_centers=30, random_state=0).fit(X)
    y = np.linspace(-50, 50, 20_001)
    cdf = cumulative_simpson(np.exp(model.score_samples(y[:, None])), x=y, initial=0)
    assert cdf[-1] == pytest.approx(1, abs=1e-4)
    assert stats.kstest(np.interp(model.sample(2000, 0)[:, 0], y, cdf), "uniform").pvalue > 1e-3


def test_selection_by_likelihood_records_the_likelihood(rng):
    X, held = rng.standard_t(4, (2, 200, 1))
    kef = KEF(select="likelihood", standardize=False, random_state=0).fit(X, validation=held)
    assert kef.validation_loss_.min() == pytest.approx(-kef.score(held))
    inputs = rng.normal(size=(200, 1))
    kcef = KCEF("full", standardize=False).fit(inputs, X, validation=(inputs, held))
    assert kcef.validation_loss_.min() == pytest.approx(-kcef.score(inputs, held), abs=2e-3)


def test_far_from_its_inputs_kcef_is_its_base(rng):
    model = KCEF(standardize=False, random_state=0).fit(*rng.normal(size=(2, 100, 1)))
    y = np.linspace(-6, 6, 601)
    far = model.predict_distribution([[1e3]]).pdf(y)
    assert simpson(np.abs(far - stats.norm(0, 2).pdf(y)), x=y) < 0.01


def test_tied_centres_need_no_jitter():
    once, twice = (
        KEF(widths=1, penalties=0.1, jitter=0).fit(np.tile(FOUR, (copies, 1))) for copies in (1, 2)
    )
    np.testing.assert_allclose(twice.score_samples(FOUR), once.score_samples(FOUR), atol=1e-6)


def test_a_failed_factorisation_falls_back_to_the_same_system():
    matrix = np.array([[4.0, 2, 1], [2, -3, 0.5], [1, 0.5, 2]])
    found = _solvers._solved(matrix.copy(), 0.5, np.ones(3))
    np.testing.assert_allclose((matrix + 0.5 * np.eye(3)) @ found, 1)


@given(st.integers(0, 2**32 - 1), st.integers(1, 40))
def test_one_iteration_solves_every_shifted_system(seed, rank):
    rng = np.random.default_rng(seed)
    root, right, shifts = rng.normal(size=(40, rank)), rng.normal(size=40), [10, 0.1, 1e-3]
    found = shifted_solutions(root @ root.T, right, shifts, 41)
    for shift in shifts:
        expected = np.linalg.solve(root @ root.T + shift * np.eye(40), right)
        np.testing.assert_allclose(found[shift], expected, atol=1e-8 / shift)


def test_several_penalties_give_what_each_gives_alone(rng, monkeypatch):
    data, new = (Points(rng.normal(size=(n, 1)), rng.normal(size=(n, 2))) for n in (600, 20))
    factorised, solved = [], _solvers._solved

    def fits(penalties):
        return list(_solvers.solve("full", data, None, Kernel(1, 1), penalties, 0.25, 0))

    monkeypatch.setattr(_solvers, "_solved", lambda *a: factorised.append(a) or solved(*a))
    penalties = [1e-1, 1e-2, 1e-3, 1e-6]
    together = fits(penalties)
    assert 0 < len(factorised) < len(penalties), "both ways of solving must be in the test"
    for f, penalty in zip(together, penalties, strict=True):
        np.testing.assert_allclose(f.value(new), fits([penalty])[0].value(new), atol=1e-7)


def test_nystroms_working_memory_does_not_grow_with_the_rows(rng):
    def peak(n):
        data = Points(rng.normal(size=(n, 10)))
        basis = _solvers.draw_basis("nystrom", n, 10, 20, rng)
        tracemalloc.start()
        try:
            next(_solvers.solve("nystrom", data, basis, Kernel(2), [0.1], 0.25, 1e-5))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(12_000) < 1.1 * peak(1200)


def test_a_full_solve_too_large_for_memory_is_refused_with_advice(rng):
    X = rng.normal(size=(300_000, 4))
    for fit in (lambda: KEF("full").fit(X), lambda: KCEF("full").fit(X, X)):
        with pytest.raises(ValueError, match=r"960,000 unknowns.* GB.*Use Nyström"):
            fit()


def test_a_flat_base_has_a_score_and_refuses_a_density(rng):
    X = rng.normal(size=(500, 1))
    model = KEF(base_scale=None, random_state=0).fit(X)
    np.testing.assert_allclose(model.log_density_gradient([[-1], [1]]), [[1], [-1]], atol=0.3)
    for ask in (lambda: model.score_samples(X), model.sample, model.log_partition):
        with pytest.raises(ValueError, match="needs a base density"):
            ask()


def test_a_kernel_narrower_than_the_rounding_brings_a_warning(rng):
    with pytest.warns(DataWarning, match="Ties: .* column 0"):
        KEF(widths=[0.1, 1], random_state=0).fit(np.round(2 * rng.normal(size=(300, 1))) / 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"solver": "nystroem"}, "Did you mean 'nystrom'"),
        ({"widths": []}, "widths must be"),
        ({"penalties": [0]}, "penalties must be"),
        ({"base_scale": -1}, "base_scale must be"),
        ({"n_centers": 0}, "n_centers must be"),
    ],
)
def test_bad_settings_are_named(settings, message, rng):
    X = rng.normal(size=(20, 1))
    for fit in (lambda: KEF(**settings).fit(X), lambda: KCEF(**settings).fit(X, X)):
        with pytest.raises(ValueError, match=message):
            fit()
