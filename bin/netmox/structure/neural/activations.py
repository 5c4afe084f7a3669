"""Fast ELU and ReLU. On a CPU, torch's versions take more of a training step than the matrix products."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


class _Elu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        # exp is ten times as fast as expm1. The lower bound avoids subnormal numbers, which are slow.
        result = values.clamp(-30, 0).exp_().sub_(1).clamp_(min=values)
        context.save_for_backward(result)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return context.saved_tensors[0].clamp(max=0).add_(1).mul_(gradient)


def apply_elu(values: Tensor) -> Tensor:
    return _Elu.apply(values)


def apply_relu_(values: Tensor) -> Tensor:
    """Apply ReLU in place, as a leaky ReLU of slope 0, whose gradient is four times as fast."""
    return functional.leaky_relu_(values, 0.0)
