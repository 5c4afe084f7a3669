"""Adam (Kingma and Ba 2015) on one flat parameter vector, with torch's default constants.

torch.optim.Adam is not used for two reasons. Constructing it imports torch's compiler, which takes seconds in every
task. And the models here are so small that its overhead per call and per tensor would outweigh the arithmetic.
"""

import torch
from torch import Tensor

from netmox.numerics.adam_schedule import BETA1, BETA2, EPSILON


class Adam:
    """The moment estimates of the vector `parameters`, which each step updates in place.

    The two step methods compute the same formula but round differently. Training amplifies that difference, so
    replacing one with the other changes a model's results for a given seed.
    """

    def __init__(self, parameters: Tensor) -> None:
        self.parameters = parameters
        self.first_moment, self.second_moment = torch.zeros_like(parameters), torch.zeros_like(parameters)
        self.step_count = 0

    def apply_gradient(self, gradient: Tensor, learning_rate: float) -> None:
        """Take one step, with bias corrections computed from `step_count`."""
        self.step_count += 1
        self.first_moment.lerp_(gradient, 1 - BETA1)
        self.second_moment.lerp_(gradient.square(), 1 - BETA2)
        denominator = (self.second_moment / (1 - BETA2**self.step_count)).sqrt_().add_(EPSILON)
        self.parameters.addcdiv_(self.first_moment, denominator, value=-learning_rate / (1 - BETA1**self.step_count))

    def apply_scheduled_gradient(self, gradient: Tensor, corrections: Tensor) -> None:
        """Take one step that a CUDA graph can replay. `corrections` is that step's row of `compute_adam_schedule`."""
        step_size, epsilon = corrections
        self.first_moment.lerp_(gradient, 1 - BETA1)
        self.second_moment.mul_(BETA2).addcmul_(gradient, gradient, value=1 - BETA2)
        self.parameters.addcdiv_(self.first_moment * step_size, self.second_moment.sqrt().add_(epsilon), value=-1)
