"""The CVAE's loss and its gradient, for all learning rates at once.

As in NKC's fast trainer, activations are (candidates, units, rows), and the last column of each
layer's weights holds its biases.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from nkc.models._training import Parameters, StackedRMSprop

LAYERS = ("encoder1", "encoder2", "decoder1", "decoder2")

_HALF_LOG_2PI = math.log(2 * math.pi) / 2


class Pass(NamedTuple):
    """The values of one forward pass, with noise ε and z = μ + σε."""

    encoder_input: Tensor
    encoder_hidden: Tensor
    mu: Tensor
    log_sigma: Tensor
    sigma: Tensor
    z: Tensor
    decoder_hidden: Tensor
    log_std: Tensor
    residual: Tensor

    def negative_elbo(self) -> Tensor:
        """−log p(y|x,z) + KL(q(z|x,y) ‖ N(0, I)), of shape (candidates, rows)."""
        misfit = (self.residual.square() / 2 + self.log_std + _HALF_LOG_2PI).sum(1)
        return misfit + ((self.mu.square() + self.sigma.square() - 1) / 2 - self.log_sigma).sum(1)


def forward(weights: Parameters, X: Tensor, y: Tensor, noise: Tensor) -> Pass:
    """Shapes: X (n, dx), y (n, k), noise (latent, n).

    The encoder's input is (y, x, 1) and the decoder's (z, x, 1), so both end alike.
    """
    e1, e2, d1, d2 = (weights[name] for name in LAYERS)
    k, latent = y.shape[1], len(noise)
    inputs = torch.cat([y, X, X.new_ones(len(X), 1)], 1)
    encoder_hidden = _shared_product(e1, inputs.T).relu_()
    mu, log_sigma = torch.baddbmm(e2[..., -1:], e2[..., :-1], encoder_hidden).chunk(2, 1)
    sigma = log_sigma.exp()
    z = torch.addcmul(mu, sigma, noise)
    from_x = _shared_product(d1[..., latent:], inputs[:, k:].T)
    decoder_hidden = from_x.baddbmm_(d1[..., :latent], z).relu_()
    mean, log_std = torch.baddbmm(d2[..., -1:], d2[..., :-1], decoder_hidden).chunk(2, 1)
    residual = (y.T - mean) / log_std.exp()
    return Pass(inputs, encoder_hidden, mu, log_sigma, sigma, z, decoder_hidden, log_std, residual)


def gradients(weights: Parameters, p: Pass, noise: Tensor, out: Sequence[Tensor]) -> None:
    """Write the gradient of the mean negative ELBO in each of LAYERS to ``out``."""
    _, e2, d1, d2 = (weights[name] for name in LAYERS)
    (latent, n), k = noise.shape, p.residual.shape[1]
    through_relu = torch.ops.aten.threshold_backward

    d_output = torch.cat([p.residual / -p.log_std.exp(), 1 - p.residual.square()], 1).div_(n)
    d_decoder = through_relu(torch.bmm(d2[..., :-1].mT, d_output), p.decoder_hidden, 0)
    d_z = torch.bmm(d1[..., :latent].mT, d_decoder)
    d_code = d_z.new_empty(len(d_z), 2 * latent, n)
    torch.add(d_z, p.mu, alpha=1 / n, out=d_code[:, :latent])
    d_sigma = d_z.mul_(noise).add_(p.sigma, alpha=1 / n)
    torch.sub(d_sigma.mul_(p.sigma), 1 / n, out=d_code[:, latent:])
    d_encoder = through_relu(torch.bmm(e2[..., :-1].mT, d_code), p.encoder_hidden, 0)

    out[0].copy_(_shared_product(d_encoder, p.encoder_input))
    torch.cat([torch.bmm(d_code, p.encoder_hidden.mT), d_code.sum(2, True)], 2, out=out[1])
    from_x = _shared_product(d_decoder, p.encoder_input[:, k:])
    torch.cat([torch.bmm(d_decoder, p.z.mT), from_x], 2, out=out[2])
    torch.cat([torch.bmm(d_output, p.decoder_hidden.mT), d_output.sum(2, True)], 2, out=out[3])


def _shared_product(stack: Tensor, matrix: Tensor) -> Tensor:
    """One wide product in place of one per candidate."""
    return torch.mm(stack.flatten(0, 1), matrix).view(*stack.shape[:2], -1)


class CVAETrainer:
    """One candidate per learning rate. All see the same batches and the same noise."""

    def __init__(
        self,
        train: Sequence[Tensor],
        held: Sequence[Tensor],
        start: Parameters,
        rates: Sequence[float],
        seed: int,
    ) -> None:
        self._train, self._held, self._weights, self._seed = train, held, start, seed
        self._optimiser = StackedRMSprop([start[name] for name in LAYERS], rates)
        self._generator = torch.Generator(train[0].device).manual_seed(seed + 1)

    def step(self, rows: Tensor) -> None:
        X, y = (part.index_select(0, rows) for part in self._train)
        noise = self._noise(len(rows), self._generator)
        values = forward(self._weights, X, y, noise)
        gradients(self._weights, values, noise, self._optimiser.gradients)
        self._optimiser.step()

    def parameters(self) -> Parameters:
        return self._weights

    def validation_loss(self) -> Tensor:
        """The mean negative ELBO, with the same noise in every epoch so that epochs compare."""
        generator = torch.Generator(self._held[0].device).manual_seed(self._seed)
        losses = [
            forward(self._weights, X, y, self._noise(len(X), generator)).negative_elbo()
            for X, y in zip(*(part.split(256) for part in self._held), strict=True)
        ]
        return torch.cat(losses, 1).mean(1)

    def _noise(self, n: int, generator: torch.Generator) -> Tensor:
        code = self._weights["encoder2"]
        return code.new_empty(code.shape[1] // 2, n).normal_(generator=generator)
