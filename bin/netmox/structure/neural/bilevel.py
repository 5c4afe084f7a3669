"""RCSI's bi-level optimisation: minimise the reservoir's error among the autoencoders that minimise their loss.

The outer objective is the reservoir's normalised error plus the penalties. The inner objective is the autoencoder's
loss. Steps follow BOME (Liu et al. 2022).
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from netmox.settings.neural import NeuralSettings
from netmox.structure.neural.model import ModelOutput, RelationalAutoencoder
from netmox.structure.neural.optimiser import FlatParameters, Optimiser
from netmox.structure.neural.reservoir import Reservoir
from netmox.structure.neural.series import Batch

ETA = 0.5  # To first order, a step must close this fraction of the gap to the inner optimum.


def compute_bome_direction(outer_gradient: Tensor, inner_gradient: Tensor, gap: Tensor) -> Tensor:
    """Return the vector nearest to `outer_gradient` whose dot product with `inner_gradient` is at least ETA * `gap`."""
    multiplier = ((ETA * gap - outer_gradient @ inner_gradient) / (inner_gradient @ inner_gradient + 1e-8)).clamp(min=0)
    return outer_gradient + multiplier * inner_gradient


class BilevelOptimiser:
    """A reservoir on the decoder inputs of `model`, and the optimisers of its read-out and of the model's `weights`."""

    def __init__(self, model: RelationalAutoencoder, weights: FlatParameters, settings: NeuralSettings) -> None:
        self.model, self.weights, self.settings = model, weights, settings
        n_features = len(model.scales.mean)
        sizes = n_features + settings.neural_width, n_features, settings.rcsi_layers, settings.rcsi_units
        self.reservoir = Reservoir(*sizes, np.random.default_rng([settings.seed, 0, 1])).to(weights.vector.device)
        self.readout = FlatParameters(self.reservoir.readout.parameters())
        self.readout_optimiser = Optimiser(self.readout, settings.neural_learning_rate)
        self.outer_optimiser = Optimiser(weights, settings.rcsi_learning_rate)

    def compute_reservoir_error(self, output: ModelOutput) -> Tensor:
        """Return the reservoir's RMSE on `output.next_states`, divided by their standard deviation."""
        errors = self.reservoir(output.decoder_inputs) - output.next_states
        return torch.linalg.vector_norm(errors) / (errors.numel() ** 0.5 * output.next_states.std().clamp(min=1e-6))

    def run_round(self, batches: Iterable[Batch], readout_only: bool) -> int:
        """Take a training step per batch, and return the number of autoencoder gradients that were computed."""
        take_step = self._take_readout_step if readout_only else self._take_joint_step
        losses = torch.stack([take_step(batch) for batch in batches])
        for optimiser in self.readout_optimiser, self.outer_optimiser:
            optimiser.reduce_rate_on_plateau(losses.mean().item())
        return 0 if readout_only else len(losses) * (1 + self.settings.rcsi_inner_steps)

    def _take_readout_step(self, batch: Batch) -> Tensor:
        """Update only the reservoir's read-out, and return the reservoir error plus the KL term."""
        with torch.no_grad():
            output = self.model(batch)
        error = self.compute_reservoir_error(output)
        self.readout_optimiser.update_weights(self.readout.compute_gradient(error))
        return error.detach() + output.kl

    def _take_joint_step(self, batch: Batch) -> Tensor:
        """Update the read-out and, by BOME, the autoencoder. Return the reservoir error plus the KL term."""
        output = self.model(batch)
        error = self.compute_reservoir_error(output)
        readout_gradient = self.readout.compute_gradient(error, retain_graph=True)
        direction = self.weights.compute_gradient(error + output.penalty, retain_graph=True)
        if self.settings.rcsi_inner_steps:
            inner_gradient = self.weights.compute_gradient(output.loss)
            gap = output.loss.detach() - self._compute_lookahead_loss(batch, inner_gradient)
            direction = compute_bome_direction(direction, inner_gradient, gap)
        self.outer_optimiser.update_weights(direction)
        self.readout_optimiser.update_weights(readout_gradient)
        return (error + output.kl).detach()

    def _compute_lookahead_loss(self, batch: Batch, gradient: Tensor) -> Tensor:
        """Return the loss after `rcsi_inner_steps` steps on `batch`, the first along `gradient`. Restore the model."""
        tensors = [self.weights.vector, *self.model.buffers()]
        originals = [tensor.clone() for tensor in tensors]
        optimiser = Optimiser(self.weights, self.settings.rcsi_learning_rate)
        optimiser.update_weights(gradient)
        for _ in range(self.settings.rcsi_inner_steps - 1):
            optimiser.update_weights(self.weights.compute_gradient(self.model(batch).loss))
        with torch.no_grad():
            loss = self.model(batch).loss
        for tensor, original in zip(tensors, originals, strict=True):
            tensor.copy_(original)
        self.weights.update_parameters()
        return loss
