"""The gradient of the training loss, written out: for so small a model, autograd costs more than
the arithmetic. It is tested against autograd, which also serves intervals, bounds and piles.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad, silu, softplus

from nkc._training import Parameters, fused
from nkc._training.operations import multiply
from nkc.models.adaptive._shape import KNEE
from nkc.models.adaptive.training._network import Likelihood, LogLikelihood, trapezoid_weights


def by_autograd(
    likelihood: LogLikelihood, p: Parameters, X: Tensor, y: Tensor, w: Tensor, exact: bool
) -> Parameters:
    """The gradient of −Σ w·log p(y|x). Shapes: X (M, n, dx); y and the weights w (M, n)."""
    with torch.enable_grad():
        live = {name: value.detach().requires_grad_() for name, value in p.items()}
        loss = -(likelihood(live, X, y, exact) * w).sum()
        gradients = torch.autograd.grad(loss, [*live.values()], materialize_grads=True)
        return dict(zip(live, gradients, strict=True))


class ByHand:
    """As `by_autograd`, for exact targets with no bounds."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood, nodes = likelihood, likelihood.nodes
        self._inner, self._widths = nodes[1:-1], nodes.diff()
        log_weights = trapezoid_weights(nodes).log()
        self._offset = likelihood.log_base + log_weights
        self._weight_rise = log_weights.diff()
        self._ends = torch.arange(2, device=nodes.device)

    def __call__(self, p: Parameters, X: Tensor, y: Tensor, w: Tensor, exact: bool) -> Parameters:
        depth = sum(name.startswith("weight") for name in p)
        matrices = [p["gate"] * p["weight0"], *(p[f"weight{i}"] for i in range(1, depth))]
        inputs, sums = [X], [multiply(X, matrices[0]).add_(p["bias0"])]
        for i in range(1, depth):
            inputs.append(silu(sums[-1]))
            sums.append(multiply(inputs[i], matrices[i]).add_(p[f"bias{i}"]))
        residual = y[..., None] - sums[-1][..., :1] - multiply(X, p["gate"] * p["linear"])
        error, alpha = self._head(sums[-1], residual, p["alpha"], w[..., None], exact)

        found = {"alpha": alpha, "linear": multiply(X.mT, error[..., :1].contiguous())}
        ones = X.new_ones(len(X), 1, X.shape[1])
        for i in reversed(range(depth)):
            found[f"weight{i}"] = multiply(inputs[i].mT, error)
            found[f"bias{i}"] = multiply(ones, error)
            if i:
                error = fused.silu_backward(multiply(error, matrices[i].mT), sums[i - 1])
        through_network = (found["weight0"] * p["weight0"]).sum(2, keepdim=True)
        found["gate"] = through_network.addcmul_(found["linear"], p["linear"])
        for name in ("weight0", "linear"):
            found[name] *= p["gate"]
        return found

    def _head(
        self, outputs: Tensor, residual: Tensor, alpha: Tensor, w: Tensor, exact: bool
    ) -> tuple[Tensor, Tensor]:
        """The loss's gradients in the network's outputs (M, n, 2 + d), and in alpha."""
        nodes, kernels = self._likelihood.nodes, self._likelihood.kernels
        least = self._likelihood.least_log_scale
        raw_scale = outputs[..., 1:2] - least
        inverse = softplus(raw_scale).add_(least).neg_().exp_().div_(KNEE)
        z = residual * inverse
        v = z.asinh()
        cell = torch.bucketize(v, self._inner)
        pair, width = cell + self._ends, self._widths[cell]
        share = (v - nodes[cell]).div_(width)

        h, shapes = pad(outputs[..., 2:], (0, 1), value=1.0), multiply(alpha, kernels)
        # Adding the trapezoid's log-weights to the base leaves that rule a plain softmax.
        shapes[:, -1] += self._likelihood.log_base if exact else self._offset
        log_terms = multiply(h, shapes)
        rise = log_terms.gather(2, pair).diff()
        slope = (rise if exact else rise - self._weight_rise[cell]).div_(width)
        masses = _exact_masses(log_terms, self._widths) if exact else log_terms.softmax(2)
        # The gradient in log q: the model's mass at each node, less the target's share of it.
        excess = masses.scatter_add_(2, pair, torch.cat([share - 1, -share], 2))
        in_z = (v.tanh() - slope).div_(v.cosh())
        in_mu, in_scale = -in_z * inverse, (1 - in_z * z).mul_(raw_scale.sigmoid())
        error = torch.cat([in_mu, in_scale, multiply(excess, shapes[:, :-1].mT)], 2).mul_(w)
        return error, multiply(multiply(h.mul_(w).mT, excess), kernels.T)


def _exact_masses(log_q: Tensor, widths: Tensor) -> Tensor:
    """∂ log Z/∂ log q (M, n, G), for log q that is linear across cells of the given widths.

    With t half its rise, a cell's mass is the trapezoid's times tanh(t)/t. The mass's derivatives
    in the cell's two ends are mass · (1 ∓ L)/2, where L = coth t − 1/t.
    """
    q, t = log_q.softmax(2), log_q.diff().mul_(0.5)
    size = t.abs().clamp_(min=1e-3)
    ends = (q[..., :-1] + q[..., 1:]).mul_(widths)
    cells = size.tanh().div_(size).mul_(ends)
    # cells · L, arranged so that nothing is divided by zero.
    lean = ends.sub_(cells).mul_(t).div_(size.square_())
    masses = pad(cells - lean, (0, 1))
    masses[..., 1:] += lean.add_(cells)
    return masses.div_(masses.sum(2, keepdim=True))
