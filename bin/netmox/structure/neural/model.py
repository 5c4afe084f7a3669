"""The variational autoencoder that all five neural methods train, and its losses."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from netmox.settings.neural import NeuralSettings
from netmox.structure.neural.decoder import Decoder
from netmox.structure.neural.encoder import Encoder
from netmox.structure.neural.pairs import NodePairs
from netmox.structure.neural.recipe import Recipe
from netmox.structure.neural.series import Batch, ScaledSeries

GUMBEL_TEMPERATURE = 0.5
TYPICAL_CHANGE = 0.1  # With --neural-scaling change, the likelihood scales each feature's RMS change to this.
MPM_MIN_ROLLOUT_LENGTH = 49  # MPM predicts single steps on shorter series.
KL_WEIGHT, SMOOTHNESS_WEIGHT, CONNECTEDNESS_WEIGHT, SPARSITY_WEIGHT = 200, 50, 10, 20


class ModelOutput(NamedTuple):
    """The forward pass on one batch. Losses are means over its trajectories, and `penalty` includes the KL term."""

    nll: Tensor
    kl: Tensor
    penalty: Tensor
    probabilities: Tensor
    decoder_inputs: Tensor
    next_states: Tensor

    @property
    def loss(self) -> Tensor:
        return self.nll + self.penalty


class RelationalAutoencoder(nn.Module):
    def __init__(self, recipe: Recipe, series: ScaledSeries, settings: NeuralSettings) -> None:
        super().__init__()
        self.recipe, self.scales = recipe, series.compute_scales()
        self.encodes_changes = settings.neural_scaling == "change"
        self.error_scale = self.scales.sd / self.scales.rms_change * (TYPICAL_CHANGE if self.encodes_changes else 1)
        is_stepwise = recipe.is_iterative or (recipe.is_recurrent and series.length < MPM_MIN_ROLLOUT_LENGTH)
        self.rollout = 1 if is_stepwise else settings.neural_rollout
        self.pairs = NodePairs(series.n_nodes, has_self_pairs=not recipe.is_recurrent)
        self.encoder = Encoder(recipe, series.n_features * (1 + self.encodes_changes), series.length, settings)
        self.decoder = Decoder(series.n_features, settings.neural_width, settings.isidg_dropout, recipe.is_recurrent)

    def compute_log_odds(self, series: Tensor) -> Tensor:
        """Return the [batch, targets, sources] log-odds of an edge, for [batch, nodes, times, features] `series`."""
        states = self._standardise_series(series)
        if self.encodes_changes:
            changes = series.diff(dim=2, prepend=series[:, :, :1]) / self.scales.rms_change
            states = torch.cat([states, changes], dim=-1)
        return self.encoder(states, self.pairs)

    def forward(self, batch: Batch) -> ModelOutput:
        """Compute the losses: in training with soft edges and roll-outs, else with hard edges and single steps."""
        log_odds = self.compute_log_odds(batch.series)
        noisy = log_odds + self.pairs.select_pairs(batch.noise)
        edges = (noisy / GUMBEL_TEMPERATURE).sigmoid() if self.training else (noisy > 0).to(noisy.dtype)
        states = self._standardise_series(batch.window)
        rollout, change_scale = self.rollout if self.training else 1, self.scales.rms_change / self.scales.sd
        predicted, decoder_inputs = self.decoder(states[:, :, :-1], edges, self.pairs, rollout, change_scale)

        batch_size, n_nodes, length, _ = batch.series.shape
        # Extrapolate from the window to the whole series, so that the penalties' weight is independent of the window.
        weight = (length - 1) / predicted.shape[2] / (2 * self.recipe.output_variance * batch_size * n_nodes)
        nll = ((predicted - states[:, :, 1:]) * self.error_scale).square().sum() * weight
        probabilities = log_odds.sigmoid()
        penalty = kl = (probabilities * log_odds - functional.softplus(log_odds)).sum() / (batch_size * n_nodes)
        if self.recipe.is_iterative:
            penalty = KL_WEIGHT * kl + _compute_graph_penalty(probabilities, batch.series)
        return ModelOutput(nll, kl, penalty, probabilities.detach(), decoder_inputs, states[:, :, 1:])

    def _standardise_series(self, series: Tensor) -> Tensor:
        return (series - self.scales.mean) / self.scales.sd


def _compute_graph_penalty(probabilities: Tensor, series: Tensor) -> Tensor:
    """Penalise edge `probabilities` as iSIDG does: for dissimilar `series`, for density and for nodes without input."""
    products = series.flatten(2) @ series.flatten(2).mT
    squared_norms = products.diagonal(dim1=1, dim2=2)
    distances = squared_norms[:, None] + squared_norms[:, :, None] - 2 * products
    pair_penalties = probabilities * (SMOOTHNESS_WEIGHT * distances + SPARSITY_WEIGHT * probabilities)
    return pair_penalties.mean() - CONNECTEDNESS_WEIGHT * (probabilities.sum(dim=2) + 1e-12).log().mean()
