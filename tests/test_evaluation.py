import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

from nkc import evaluation, plots
from nkc._distributions.discrete import PointMassDistribution
from nkc.data import make_branches, make_friedman

X, Y, TRUTH = make_friedman(2000, random_state=0)
NORMALS = TRUTH(X)
Z = Y - NORMALS.mean()


def test_scores_of_a_normal_have_their_closed_forms():
    z, dist, y = Z[:200], NORMALS[:200], Y[:200]
    crps = z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5
    error = z - stats.norm.ppf(0.8)
    assert evaluation.crps(dist, y) == pytest.approx(crps.mean(), rel=1e-3)
    assert evaluation.log_likelihood(dist, y) == pytest.approx(stats.norm.logpdf(z).mean())
    assert evaluation.pinball_loss(dist, y, 0.8) == pytest.approx(
        np.mean(error * (0.8 - (error < 0)))
    )
    assert evaluation.coverage(dist, y, 0.9) == np.mean(np.abs(z) < stats.norm.ppf(0.95))
    assert evaluation.width(dist, 0.9) == pytest.approx(2 * stats.norm.ppf(0.95))
    np.testing.assert_allclose(evaluation.pit(dist, y[:, None]), stats.norm.cdf(z))


@pytest.mark.parametrize(("y", "message"), [(Y[:5], "one target per row"), (Y * np.nan, "NaN")])
def test_bad_targets_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        evaluation.crps(NORMALS, y)


@pytest.mark.parametrize("kind", ["interval", "hdr"])
def test_conformal_sets_keep_their_guarantee_under_a_wrong_model(kind, rng):
    x, wrong = np.full((19, 1), 0.9), make_branches(1).truth
    noise = stats.norm(0.2, 0.9)
    held_out, new, covered = wrong(x), wrong(x[:1]), []
    for _ in range(150):
        y = noise.rvs(19, random_state=rng)
        found = getattr(evaluation, f"conformal_{kind}")(new, held_out, y, 0.8)
        ends = np.transpose(found) if kind == "interval" else found[0]
        covered.append(np.diff(noise.cdf(ends)).sum())
    # With 19 rows the coverage is Beta(16, 4), whose mean is exactly 0.8.
    assert np.mean(covered) == pytest.approx(0.8, abs=3 * stats.beta(16, 4).std() / np.sqrt(150))
    assert np.diff(noise.cdf(new.hdr(0.8)[0])).sum() < 0.65


def test_conformal_sets_need_enough_rows_and_admit_hopeless_models():
    with pytest.raises(ValueError, match="at least 9 held-out rows, not 8"):
        evaluation.conformal_interval(NORMALS, NORMALS[:8], Y[:8])
    hopeless = NORMALS[:1], NORMALS[:9], Y[:9] + 100
    assert np.ravel(evaluation.conformal_interval(*hopeless)).tolist() == [-np.inf, np.inf]
    assert evaluation.conformal_hdr(*hopeless)[0].tolist() == [[-np.inf, np.inf]]


@pytest.fixture
def ax():
    figure = plt.Figure()
    return figure.subplots()


def test_fan_and_modes_draw_the_rows_in_order_of_x(ax):
    x = np.array([0.9, 0.0, 0.1])
    dist = make_branches(1).truth(x[:, None])
    plots.modes(dist, x, ax=plots.fan(dist, x, ax=ax))
    median, modes = (line.get_xydata() for line in ax.lines)
    np.testing.assert_allclose(median, [[0, 0], [0.1, 0.05], [0.9, 0.45]], atol=1e-9)
    np.testing.assert_allclose(np.sort(modes[:, 1]), [-0.279, 0, 0.05, 1.179], atol=1e-3)
    with pytest.raises(ValueError, match="one value for each of the 3 rows"):
        plots.fan(dist, x[:2], ax=ax)


def test_calibration_plots_tell_the_truth_from_overconfidence(ax):
    plots.calibration(NORMALS, Y, ax=ax)
    plots.calibration(NORMALS, Y + Z, ax=ax)
    (levels, honest), (_, overconfident) = (ax.lines[i].get_data() for i in (0, 2))
    np.testing.assert_allclose(honest, levels, atol=0.03)
    assert overconfident[18] == pytest.approx(2 * stats.norm.cdf(1.645 / 2) - 1, abs=0.03)
    plots.pit_histogram(NORMALS, Y, ax=ax)
    np.testing.assert_allclose([bar.get_height() for bar in ax.patches], 1, atol=0.2)


def test_density_plots_draw_the_density(ax):
    dist, y = NORMALS[:2], np.linspace(0, 30, 61)
    plots.regions(dist.hdr(0.9), [0, 1], ax=plots.density_map(dist, [0, 1], y, ax=ax))
    mesh, bars = ax.collections
    np.testing.assert_allclose(mesh.get_array(), stats.norm.pdf(y[:, None] - dist.mean()))
    np.testing.assert_allclose(np.ptp(bars.get_segments(), axis=1)[:, 1], 3.29, atol=0.01)
    points, heights = plots.densities(dist, ax=ax).lines[1].get_data()
    np.testing.assert_allclose(heights, stats.norm.pdf(points - dist.mean()[1]))


def with_zeros(rest, share=0.8):
    def shares(rows):
        return np.outer([share, 1 - share], np.ones(len(rows)))

    return PointMassDistribution(rest, np.zeros(1), np.array([[-1e-3, 1e-3]]), 0.05, shares)


def test_a_point_mass_is_a_stem_and_does_not_flatten_the_density(ax):
    rest, y = NORMALS[:1], np.linspace(0, 30, 61)
    plots.densities(with_zeros(rest), y, ax=ax)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 0.2 * stats.norm.pdf(y - rest.mean()))
    np.testing.assert_allclose(ax.figure.axes[1].lines[0].get_xydata(), [[0, 0.8]])


def test_maps_and_regions_show_a_point_mass(ax):
    dist = with_zeros(NORMALS[:2])
    mesh, dots = plots.density_map(dist, [0, 1], np.linspace(0, 30, 61), ax=ax).collections
    assert mesh.get_array().max() <= 0.2 * stats.norm.pdf(0)
    np.testing.assert_allclose(dots.get_alpha(), 0.8)
    plots.regions([np.array([[0.0, 0.0], [1, 2]])], [5], ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), [[5, 0]])
