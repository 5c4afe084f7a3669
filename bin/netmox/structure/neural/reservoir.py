"""RCSI's deep echo-state network. Only its read-out is trained."""

import numpy as np
import torch
from torch import Tensor, nn

CONNECTIONS_PER_ROW, SPECTRAL_RADIUS = 10, 0.99


class Reservoir(nn.Module):
    """Layers s(t) = tanh(input(t) W_in + s(t - 1) W + b) from s = 0, and a linear read-out of all their states."""

    def __init__(self, n_inputs: int, n_outputs: int, n_layers: int, n_units: int, rng: np.random.Generator) -> None:
        super().__init__()
        input_sizes = [n_inputs] + [n_units] * (n_layers - 1)
        self.layers = nn.ModuleList(_create_frozen_layer(size, n_units, rng) for size in input_sizes)
        self.readout = nn.Linear(n_layers * n_units, n_outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        """Run the reservoir along the time axis of [batch, nodes, times, features] `inputs`, per node."""
        states = [inputs.flatten(0, 1)]
        for layer in self.layers:
            states.append(layer(states[-1])[0])
        return self.readout(torch.cat(states[1:], dim=-1)).view(*inputs.shape[:-1], -1)


def _create_frozen_layer(n_inputs: int, n_units: int, rng: np.random.Generator) -> nn.RNN:
    """Create an untrainable RNN layer with sparse random weights, its recurrent ones scaled to SPECTRAL_RADIUS."""

    def draw_sparse_rows(n_rows: int) -> np.ndarray:
        is_connected = rng.permuted(np.tile(np.arange(n_units) < CONNECTIONS_PER_ROW, (n_rows, 1)), axis=1)
        return is_connected * rng.uniform(-2, 2, (n_rows, n_units))

    recurrent_weights = draw_sparse_rows(n_units)
    recurrent_weights *= SPECTRAL_RADIUS / np.abs(np.linalg.eigvals(recurrent_weights)).max()
    weights = {
        "weight_ih_l0": draw_sparse_rows(n_inputs).T,
        "weight_hh_l0": recurrent_weights,
        "bias_ih_l0": rng.uniform(-1, 1, n_units),
        "bias_hh_l0": np.zeros(n_units),
    }
    layer = nn.RNN(n_inputs, n_units, batch_first=True)
    layer.load_state_dict({name: torch.from_numpy(values) for name, values in weights.items()})
    return layer.requires_grad_(False)
