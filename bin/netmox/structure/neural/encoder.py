"""The encoder, which maps the nodes' series to the log-odds of each edge."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from netmox.settings.neural import NeuralSettings
from netmox.structure.neural.activations import apply_elu, apply_relu_
from netmox.structure.neural.pairs import NodePairs
from netmox.structure.neural.recipe import Recipe

KERNEL_SIZE = 5
MIN_UNPADDED_LENGTH = 3 * KERNEL_SIZE - 1  # Two unpadded convolutions and a pooling reduce shorter series to nothing.


class MlpBlock(nn.Module):
    """Two ELU layers and a batch norm. A pooled block is twice as wide, and max-pools its outputs in pairs."""

    def __init__(self, n_inputs: int, width: int, dropout: float, is_pooled: bool = False) -> None:
        super().__init__()
        n_hidden = 2 * width if is_pooled else width
        self.first, self.second = nn.Linear(n_inputs, n_hidden), nn.Linear(n_hidden, n_hidden)
        self.norm, self.dropout, self.is_pooled = nn.BatchNorm1d(width), dropout, is_pooled

    def forward(self, values: Tensor) -> Tensor:
        """Map [..., inputs] `values` to [..., width] embeddings."""
        hidden = apply_elu(self.first(values.flatten(0, -2)))
        hidden = self.second(functional.dropout(hidden, self.dropout, self.training))
        if self.is_pooled:
            # ELU is monotonic, so pooling may precede it. The pairing of outputs is arbitrary, so use the two halves.
            left, right = hidden.chunk(2, dim=1)
            hidden = left + apply_relu_(right - left)
        return self.norm(apply_elu(hidden)).view(*values.shape[:-1], -1)


class PairConvolution(nn.Module):
    """MPM's first embedding: convolutions over a pair's stacked series, averaged over time with attention."""

    def __init__(self, n_features: int, length: int, width: int) -> None:
        super().__init__()
        padding = 0 if length >= MIN_UNPADDED_LENGTH else KERNEL_SIZE // 2
        self.layers = nn.Sequential(
            nn.Conv1d(2 * n_features, width, KERNEL_SIZE, padding=padding),
            nn.LeakyReLU(0, inplace=True),
            nn.BatchNorm1d(width),
            nn.MaxPool1d(2),
            nn.Conv1d(width, width, KERNEL_SIZE, padding=padding),
            nn.LeakyReLU(0, inplace=True),
            nn.BatchNorm1d(width),
        )
        self.value, self.attention = nn.Linear(width, width), nn.Linear(width, 1)

    def forward(self, series: Tensor) -> Tensor:
        """Map [batch, targets, sources, times, features] `series` to [batch, targets, sources, width] embeddings."""
        hidden = self.layers(series.flatten(0, 2).mT).mT
        # The attention weights sum to 1, so the linear map may follow the average.
        attended = (self.attention(hidden).softmax(dim=1) * hidden).sum(dim=1)
        return (self.value(attended) / hidden.shape[1]).view(*series.shape[:3], -1)


class RelationInteraction(nn.Module):
    """MPM's two GRUs, over a node's incoming pairs and then over the nodes, each in a random order."""

    def __init__(self, width: int, is_normalised: bool) -> None:
        super().__init__()
        self.pair_gru, self.node_gru = (nn.GRU(width, width, batch_first=True) for _ in range(2))
        # Without the norm, a high learning rate saturates every pair as an edge, where the gradient vanishes.
        self.norm = nn.BatchNorm1d(2 * width) if is_normalised else nn.Identity()

    def forward(self, edges: Tensor) -> Tensor:
        """Map [batch, targets, sources, width] `edges` to the pair and node GRU states, concatenated."""
        pair_states = _apply_gru_in_random_order(self.pair_gru, edges.flatten(0, 1)).view(edges.shape)
        node_states = _apply_gru_in_random_order(self.node_gru, pair_states.mean(dim=2))
        states = torch.cat([pair_states, node_states[:, :, None].expand_as(pair_states)], dim=-1)
        return self.norm(states.flatten(0, 2)).view(states.shape)


def _apply_gru_in_random_order(gru: nn.GRU, sequences: Tensor) -> Tensor:
    """Run `gru` over shuffled steps of [batch, steps, width] `sequences`. Return its states in the original order."""
    order = torch.randperm(sequences.shape[1]).to(sequences.device)
    return gru(sequences.index_select(1, order))[0].index_select(1, order.argsort())


class Encoder(nn.Module):
    """Two rounds of message passing: nodes to pairs, back to nodes, and to pairs again."""

    def __init__(self, recipe: Recipe, n_features: int, length: int, settings: NeuralSettings) -> None:
        super().__init__()
        self.recipe, width, dropout = recipe, settings.neural_width, settings.isidg_dropout
        is_recurrent, is_normalised = recipe.is_recurrent, settings.mpm_output == "normalised"
        if is_recurrent:
            self.embedding: nn.Module = PairConvolution(n_features, length, width)
        else:
            self.embedding = MlpBlock(length * n_features, width, dropout)
        self.first_pair_block = MlpBlock(width if is_recurrent else 2 * width, width, dropout, recipe.is_iterative)
        self.node_block = MlpBlock(width, width, dropout)
        self.second_pair_block = MlpBlock(3 * width, width, dropout, recipe.is_iterative)
        self.interaction = RelationInteraction(width, is_normalised) if is_recurrent else nn.Identity()
        self.classifier = nn.Linear(2 * width if is_recurrent else width, 2)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_normal_(layer.weight)
                nn.init.constant_(layer.bias, 0.1)

    def forward(self, series: Tensor, pairs: NodePairs) -> Tensor:
        """Map [batch, nodes, times, features] `series` to [batch, targets, sources] log-odds."""
        is_recurrent = self.recipe.is_recurrent
        embedded = self.embedding(pairs.concatenate_endpoints(series) if is_recurrent else series.flatten(2))
        edges = self.first_pair_block(embedded if is_recurrent else pairs.concatenate_endpoints(embedded))
        incoming = pairs.average_incoming(edges)
        nodes = self.node_block(incoming + embedded if self.recipe.is_iterative else incoming)
        edges = self.second_pair_block(torch.cat([pairs.concatenate_endpoints(nodes), edges], dim=-1))
        no_edge_logits, edge_logits = self.classifier(self.interaction(edges)).unbind(dim=-1)
        return edge_logits - no_edge_logits
