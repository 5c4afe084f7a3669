"""Optimisation of a model's parameters as one flat vector."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from netmox.numerics.adam import Adam

PLATEAU_LENGTH = 50


class FlatParameters:
    """A copy of `parameters` as one `vector`. They are not views of it, because cuDNN lays out a GRU's weights."""

    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        self.parameters: list[Tensor] = list(parameters)
        self.vector = nn.utils.parameters_to_vector(self.parameters).detach()
        slices = self.vector.split([parameter.numel() for parameter in self.parameters])
        self._views = [values.view_as(parameter) for values, parameter in zip(slices, self.parameters, strict=True)]

    def update_parameters(self) -> None:
        """Copy `vector` into the model's parameters."""
        with torch.no_grad():
            torch._foreach_copy_(self.parameters, self._views)

    def compute_gradient(self, loss: Tensor, retain_graph: bool = False) -> Tensor:
        """Return the gradient of `loss` in the layout of `vector`."""
        gradients = torch.autograd.grad(loss, self.parameters, retain_graph=retain_graph, materialize_grads=True)
        return torch.cat([gradient.reshape(-1) for gradient in gradients])


class Optimiser(Adam):
    """Adam on a model's `weights`, with a learning rate that can be halved when the loss plateaus."""

    def __init__(self, weights: FlatParameters, learning_rate: float) -> None:
        super().__init__(weights.vector)
        self.weights, self.learning_rate = weights, learning_rate
        self.min_loss, self.plateau_length = math.inf, 0

    def update_weights(self, gradient: Tensor) -> None:
        self.apply_gradient(gradient, self.learning_rate)
        self.weights.update_parameters()

    def reduce_rate_on_plateau(self, loss: float) -> None:
        """Record `loss`, and halve the learning rate after PLATEAU_LENGTH consecutive losses without a new minimum."""
        self.plateau_length = 0 if loss < self.min_loss else self.plateau_length + 1
        self.min_loss = min(self.min_loss, loss)
        if self.plateau_length == PLATEAU_LENGTH:
            self.learning_rate, self.plateau_length = self.learning_rate / 2, 0
