"""Every private torch call that nkc makes. Each does in one pass what public ones do in several."""

from functools import partial

import torch

# (parameters, gradients, means, squares, [], step counts, *, lr, beta1, beta2, weight_decay, eps)
adamw_step = partial(torch._fused_adamw_, amsgrad=False, maximize=False)
# (tensors, targets, share): moves each tensor that share of the way to its target.
move_towards = torch._foreach_lerp_
# (gradient in the output, input): returns the gradient in the input.
silu_backward = torch.ops.aten.silu_backward
# (gradient in the output, output, *, grad_input): writes the gradient in the input to grad_input.
relu_backward = partial(torch.ops.aten.threshold_backward.grad_input, threshold=0)
