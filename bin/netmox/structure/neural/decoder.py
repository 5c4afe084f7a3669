"""The decoder, which predicts the next state from a state and a graph."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from netmox.structure.neural.activations import apply_relu_
from netmox.structure.neural.pairs import NodePairs


class Decoder(nn.Module):
    """A message-passing network over weighted edges. States are [batch, nodes, times, features]."""

    def __init__(self, n_features: int, width: int, dropout: float, is_recurrent: bool) -> None:
        super().__init__()
        n_inputs = n_features + width
        self.message = nn.ModuleList([nn.Linear(2 * n_features, width), nn.Linear(width, width)])
        self.output = nn.ModuleList([nn.Linear(n_inputs, width), nn.Linear(width, width), nn.Linear(width, n_features)])
        self.gru_cells = nn.ModuleList([nn.GRUCell(size, size) for size in (width, n_inputs)] if is_recurrent else [])
        self.dropout = dropout

    def forward(
        self, states: Tensor, edges: Tensor, pairs: NodePairs, rollout: int, change_scale: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the successor of each of `states`, and the output layers' inputs in the first step of each roll-out.

        Only every `rollout`-th state is read; those between are predicted. Outputs are multiplied by `change_scale`.
        """
        state = states[:, :, ::rollout]
        predictions, inputs, messages = [], [], []
        for step in range(min(rollout, states.shape[2])):
            messages.append(self._compute_messages(state, pairs))
            if step and self.gru_cells:
                messages[-1] = _apply_gru_cell(self.gru_cells[0], messages[-1], messages[-2])
            inputs.append(torch.cat([state, pairs.sum_incoming(messages[-1], edges)], dim=-1))
            if step and self.gru_cells:
                inputs[-1] = _apply_gru_cell(self.gru_cells[1], inputs[-1], inputs[-2])
            state = torch.addcmul(state, self._predict_change(inputs[-1]), change_scale)
            predictions.append(state)
        return torch.stack(predictions, dim=3).flatten(2, 3)[:, :, : states.shape[2]], inputs[0]

    def _compute_messages(self, state: Tensor, pairs: NodePairs) -> Tensor:
        """Return a message vector for each of `pairs`, from the `state` of its source and target."""
        endpoints = pairs.concatenate_endpoints(state)
        hidden = self._apply_relu_dropout(self.message[0](endpoints.flatten(0, -2)))
        return apply_relu_(self.message[1](hidden)).view(*endpoints.shape[:-1], -1)

    def _predict_change(self, inputs: Tensor) -> Tensor:
        """Predict each node's change in state from `inputs`, its state concatenated with its summed messages."""
        hidden = self._apply_relu_dropout(self.output[0](inputs.flatten(0, -2)))
        return self.output[2](self._apply_relu_dropout(self.output[1](hidden))).view(*inputs.shape[:-1], -1)

    def _apply_relu_dropout(self, values: Tensor) -> Tensor:
        return functional.dropout(apply_relu_(values), self.dropout, self.training)


def _apply_gru_cell(gru_cell: nn.Module, inputs: Tensor, hidden_state: Tensor) -> Tensor:
    return gru_cell(inputs.flatten(0, -2), hidden_state.flatten(0, -2)).view(inputs.shape)
