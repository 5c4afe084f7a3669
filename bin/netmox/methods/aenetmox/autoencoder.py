"""The autoencoders of all seeds as one batched torch model, for a GPU.

Tensors are seeds x units x edges, so a layer is one `bmm`. The networks are small, so call overhead dominates the
time. A manual backward pass and a flat parameter vector halve the number of calls.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from netmox.methods.aenetmox.training_plan import NORM_EPSILON, NORM_MOMENTUM, draw_initial_layers
from netmox.numerics.adam import Adam

_relu_backward = torch.ops.aten.threshold_backward.default
_norm_backward = torch.ops.aten.native_group_norm_backward.default


@dataclass(frozen=True)
class DenseLayer:
    """A linear map with `bias` or, with a `gain`: linear map, batch norm with `gain` and `bias`, ReLU and dropout."""

    weight: Tensor
    bias: Tensor
    gain: Tensor | None


class BatchedAutoencoder:
    def __init__(self, encoder_widths: list[int], rngs: list[np.random.Generator], device: str) -> None:
        """Initialise a model from each of `rngs`. `encoder_widths` run from the input to the bottleneck."""
        self.depth = len(encoder_widths) - 1
        initial, is_hidden = [], []
        for layers in zip(*(draw_initial_layers(encoder_widths, rng) for rng in rngs), strict=True):
            weights, *vectors = zip(*layers, strict=True)
            initial += [np.array(weights), *map(np.concatenate, vectors)]
            is_hidden.append(len(vectors) == 2)

        parameters = torch.tensor(np.concatenate([a.ravel() for a in initial]), dtype=torch.float32, device=device)
        parts = parameters.split([array.size for array in initial])
        views = iter(part.view(array.shape) for part, array in zip(parts, initial, strict=True))
        self.layers = [DenseLayer(next(views), next(views), next(views) if hidden else None) for hidden in is_hidden]
        self.hidden_widths = [layer.weight.shape[1] for layer in self.layers if layer.gain is not None]
        self._optimiser = Adam(parameters)
        # Only the encoder runs in evaluation mode, so only it needs running statistics.
        self._encoder_units = [len(layer.bias) for layer in self.layers[: self.depth - 1]]
        self._running_mean = parameters.new_zeros(sum(self._encoder_units))
        self._running_variance = torch.ones_like(self._running_mean)

    def train_step(self, batch: Tensor, dropout_masks: Tensor, corrections: Tensor) -> None:
        """Take an Adam step on `batch` (seeds x features x edges). `corrections` is from `compute_adam_schedule`."""
        self._optimiser.apply_scheduled_gradient(self.compute_gradient(batch, dropout_masks), corrections)

    def compute_gradient(self, batch: Tensor, dropout_masks: Tensor) -> Tensor:
        """Return the flat gradient of each seed's mean squared error on `batch`, and update the running statistics.

        `dropout_masks` holds 0 or 1 / (1 - rate) for each seed, hidden unit and edge.
        """
        n_seeds, n_features, size = batch.shape
        masks = iter(dropout_masks.split(self.hidden_widths, dim=1))
        inputs, norms = [batch], {}
        for index, layer in enumerate(self.layers):
            linear = torch.bmm(layer.weight, inputs[-1])
            if layer.gain is None:
                inputs.append(linear.add_(layer.bias.view(n_seeds, -1, 1)))
                continue
            # Group norm with one unit per group equals batch norm here, and its CPU kernel is faster.
            units, mask, linear = len(layer.gain), next(masks), linear.view(1, -1, size)
            output, mean, inverse_sd = torch.native_group_norm(
                linear, layer.gain, layer.bias, 1, units, size, units, NORM_EPSILON
            )
            norms[index] = mask, linear, mean, inverse_sd
            inputs.append(output.view(mask.shape).relu_().mul_(mask))
        encoder_norms = [norms[index] for index in range(self.depth - 1)]
        self._running_mean.lerp_(torch.cat([norm[2] for norm in encoder_norms], dim=1)[0], NORM_MOMENTUM)
        variance = torch.cat([norm[3] for norm in encoder_norms], dim=1)[0].pow_(-2).sub_(NORM_EPSILON)
        self._running_variance.lerp_(variance.mul_(size / (size - 1)), NORM_MOMENTUM)

        error = inputs[-1].sub_(batch).mul_(2 / (n_features * size))
        gradients = []
        for index, layer in reversed(list(enumerate(self.layers))):
            if layer.gain is None:
                gradients.append(error.sum(dim=2).view(-1))
            else:
                (mask, *saved), units = norms[index], len(layer.gain)
                error = _relu_backward(error, inputs[index + 1], 0).mul_(mask).view(1, units, size)
                error, *norm_gradients = _norm_backward(error, *saved, layer.gain, 1, units, size, units, [True] * 3)
                error = error.view(mask.shape)
                gradients += norm_gradients
            gradients.append(torch.bmm(error, inputs[index].mT).view(-1))
            if index:
                error = torch.bmm(layer.weight.mT, error)
        return torch.cat(gradients[::-1])

    def encode_edges(self, features: Tensor) -> Tensor:
        """Encode `features`, features x edges, in evaluation mode. Return seeds x bottleneck units x edges."""
        means, variances = (r.split(self._encoder_units) for r in (self._running_mean, self._running_variance))
        n_seeds = len(self.layers[0].weight)
        values = features.expand(n_seeds, -1, -1)
        for index, layer in enumerate(self.layers[: self.depth]):
            values, bias = torch.bmm(layer.weight, values), layer.bias.view(n_seeds, -1, 1)
            if layer.gain is None:
                values += bias
            else:
                scale = layer.gain * (variances[index] + NORM_EPSILON).rsqrt()
                values = ((values - means[index].view(n_seeds, -1, 1)) * scale.view(n_seeds, -1, 1) + bias).relu_()
        return values
