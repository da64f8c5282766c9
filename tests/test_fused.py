"""Torch's private calls still do what its public ones do."""

import pytest
import torch

from nkc._training import StackedRMSprop, fused


@pytest.fixture
def draws(rng):
    return torch.tensor(rng.normal(size=(6, 4, 5)))


def descended(start, gradients, optimiser, **settings):
    weights = start.clone()
    optimiser = optimiser([weights], **settings)
    for weights.grad in gradients:
        optimiser.step()
    return weights


def test_adamw(draws):
    settings = {"lr": 0.1, "weight_decay": 0.3, "eps": 1e-3}
    expected = descended(draws[0], draws[1:], torch.optim.AdamW, betas=(0.8, 0.9), **settings)
    weights, means, squares = draws[0].clone(), *torch.zeros_like(draws[:2])
    for done, gradient in enumerate(draws[1:], 1):
        state = [means], [squares], [], [torch.tensor(float(done))]
        fused.adamw_step([weights], [gradient], *state, beta1=0.8, beta2=0.9, **settings)
    torch.testing.assert_close(weights, expected)


def test_stacked_rmsprop(draws):
    weights, rates = draws[0].clone(), [0.1, 0.01]
    ours = StackedRMSprop([weights], rates)
    for gradient in draws[1:]:
        ours.gradients[0].copy_(gradient)
        ours.step()
    for rate, found, own in zip(rates, weights.chunk(2), draws.chunk(2, dim=1), strict=True):
        expected = descended(own[0], own[1:], torch.optim.RMSprop, lr=rate, alpha=0.9)
        torch.testing.assert_close(found, expected)


def test_moving_towards(draws):
    moved = draws[0].clone()
    fused.move_towards([moved], [draws[1]], 0.25)
    torch.testing.assert_close(moved, 0.75 * draws[0] + 0.25 * draws[1])


def test_backward_passes(draws):
    x, gradient = draws[0].clone().requires_grad_(), draws[1]
    (through_silu,) = torch.autograd.grad(torch.nn.functional.silu(x), x, gradient)
    torch.testing.assert_close(fused.silu_backward(gradient, draws[0]), through_silu)
    (through_relu,) = torch.autograd.grad(x.relu(), x, gradient)
    fused.relu_backward(gradient, draws[0].relu(), grad_input=gradient)
    torch.testing.assert_close(gradient, through_relu)
