"""The score-matching loss of a model log q(y|x) = w(y)ᵀh(x)."""

from torch import Tensor


def score_matching_loss(h: Tensor, w_derivatives: Tensor) -> Tensor:
    """Ĵ = mean over rows of ½‖∇w(y)ᵀh(x)‖² + Δw(y)ᵀh(x).

    Shapes: h (..., n, d) and w_derivatives (..., n, dy + 1, d) → (...). The derivatives are
    the gradient and then the Laplacian, as `kernels.basis_derivatives` orders them.
    """
    terms = (w_derivatives * h.unsqueeze(-2)).sum(-1)
    return (terms[..., :-1].square().sum(-1) / 2 + terms[..., -1]).mean(-1)
