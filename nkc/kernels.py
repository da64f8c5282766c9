"""The Gaussian kernel, and its derivatives, which are NKC's basis functions.

For a point y, a centre z and a width σ, write r = y − z, γ = 1/σ², t = γ‖r‖² and k = exp(−t/2).
With ``n`` points, ``B`` centres and ``dy`` targets there are ``dy·B`` basis functions, ordered
by coordinate j and then by centre.
"""

import numpy as np
import torch
from scipy.spatial.distance import cdist, pdist
from torch import Tensor

_MEDIAN_SAMPLE = 2000


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Shapes: a (n, d), b (m, d) → (n, m)."""
    if a.shape[1] == b.shape[1] == 1:
        # The same numbers as cdist's, several times sooner.
        r = np.subtract(a, b.T, dtype=float)
        return np.square(r, out=r)
    return cdist(a, b, "sqeuclidean")


def gaussian(t: np.ndarray) -> np.ndarray:
    """exp(−t/2), floored at e^−300: as good as zero, and far quicker than underflow."""
    # Torch's exponential is vectorised on more processors than NumPy's.
    return (torch.from_numpy(t) * -0.5).clamp_(min=-300).exp_().numpy()


def basis(y: Tensor, centers: Tensor, width: float) -> Tensor:
    """P_j = ∂k/∂z_j = γ r_j k. Shapes: y (n, dy), centers (B, dy) → (n, dy·B)."""
    r = y[:, :, None] - centers.T
    gamma = width**-2
    return (gamma * r * torch.exp(-gamma / 2 * r.square().sum(1, keepdim=True))).flatten(1)


def basis_derivatives(y: Tensor, centers: Tensor, widths: Tensor) -> Tensor:
    """The gradient and the Laplacian of the basis in y, for W widths at once.

    ∂P_j/∂y_i = γ(δ_ij − γ r_i r_j) k  and  ΔP_j = γ² r_j (t − dy − 2) k.

    Shapes: y (n, dy), centers (B, dy), widths (W,) → (n, W, dy + 1, dy·B). The first dy
    entries of the third axis are the gradient, and the last is the Laplacian.
    """
    n, dy = y.shape
    gamma = widths.pow(-2).view(-1, 1, 1)
    r = y[:, None, :, None] - centers.T
    t = gamma * r.square().sum(2, keepdim=True)
    gamma_k = t.mul(-0.5).exp_().mul_(gamma)
    gamma_p = (gamma_k * r).mul_(gamma)
    out = y.new_empty(n, len(widths), dy + 1, dy, len(centers))
    for i in range(dy):
        torch.mul(gamma_p, -r[:, :, i : i + 1], out=out[:, :, i])
        out[:, :, i, i : i + 1] += gamma_k
    torch.mul(gamma_p, t.sub_(dy + 2), out=out[:, :, dy])
    return out.flatten(3)


def median_distance(y: np.ndarray, rng: np.random.Generator) -> float:
    """The median of ‖y − y′‖ over the pairs of at most 2,000 random rows of y (n, dy).

    Where most pairs are tied the median is 0, which is no width; the spread of y stands in.
    """
    median = np.median(pdist(y[rng.permutation(len(y))[:_MEDIAN_SAMPLE]]))
    return float(median or np.linalg.norm(y.std(axis=0)))
