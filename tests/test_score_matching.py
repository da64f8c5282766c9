import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from nkc.kernels import basis, basis_derivatives, median_distance
from nkc.score_matching import score_matching_loss


def autograd_log_q(y, h, centers, width, alpha):
    """The paper's equation 5, differentiating the kernel itself in its second argument."""
    z = centers.expand(len(y), -1, -1).clone().requires_grad_()
    kernel = torch.exp(-((y[:, None] - z) ** 2).sum(-1) / (2 * width**2))
    (features,) = torch.autograd.grad(kernel.sum(), z, create_graph=True)
    return (features.mT.flatten(1) @ alpha.T * h).sum(1)


@pytest.mark.parametrize("dy", [1, 2, 3])
@given(seed=st.integers(0, 2**32), width=st.floats(0.3, 5))
def test_closed_form_loss_equals_autograd(dy, seed, width):
    rng = np.random.default_rng(seed)
    y, h, centers, alpha = (
        torch.tensor(rng.normal(size=shape)) for shape in [(9, dy), (9, 3), (5, dy), (3, 5 * dy)]
    )
    points = y.clone().requires_grad_()
    log_q = autograd_log_q(points, h, centers, width, alpha)
    (score,) = torch.autograd.grad(log_q.sum(), points, create_graph=True)
    laplacian = sum(
        torch.autograd.grad(score[:, j].sum(), points, retain_graph=True)[0][:, j]
        for j in range(dy)
    )
    derivatives = basis_derivatives(y, centers, y.new_tensor([1.0, width]))[:, 1]
    torch.testing.assert_close((basis(y, centers, width) @ alpha.T * h).sum(1), log_q)
    torch.testing.assert_close(
        score_matching_loss(h, derivatives @ alpha.T),
        (score.square().sum(1) / 2 + laplacian).mean(),
        rtol=1e-10,
        atol=1e-10,
    )


def test_median_distance_of_a_normal_sample(rng):
    expected = np.sqrt(2) * norm.ppf(0.75)
    assert median_distance(rng.normal(size=(50_000, 1)), rng) == pytest.approx(expected, rel=0.05)


def test_median_distance_is_positive_when_most_targets_tie(rng):
    assert median_distance(np.r_[np.zeros(99), 1.0][:, None], rng) > 0
