"""The ordered node pairs along which messages pass, and iSIDG's mask on them."""

import torch
from torch import Tensor, nn

PREVIOUS_MASK_WEIGHT = 0.3


class NodePairs(nn.Module):
    """Conversions between node values, [batch, nodes, ...], and pair values, [batch, targets, sources, ...]."""

    mask: Tensor
    """1 for the active pairs, as [targets, sources]. Every target has at least one."""

    def __init__(self, n_nodes: int, has_self_pairs: bool) -> None:
        super().__init__()
        self.n_nodes, self.has_self_pairs = n_nodes, has_self_pairs
        self.register_buffer("mask", torch.ones(n_nodes, n_nodes))

    def concatenate_endpoints(self, node_values: Tensor) -> Tensor:
        """Concatenate each pair's source and target values along the last axis. Masked pairs get zeros."""
        mask = self.mask.view(*self.mask.shape, *[1] * (node_values.ndim - 2))
        return self.select_pairs(torch.cat([node_values[:, None] * mask, node_values[:, :, None] * mask], dim=-1))

    def sum_incoming(self, pair_values: Tensor, weights: Tensor) -> Tensor:
        """Sum `pair_values` over each target's active sources, with [batch, targets, sources] `weights`."""
        weights = weights * self.select_pairs(self.mask[None])
        return (weights[:, :, None] @ pair_values.flatten(3)).view(*pair_values.shape[:2], *pair_values.shape[3:])

    def average_incoming(self, pair_values: Tensor) -> Tensor:
        """Average [batch, targets, sources, ...] `pair_values` over the sources. Masked pairs count as 0."""
        return self.sum_incoming(pair_values, pair_values.new_full(pair_values.shape[:3], 1 / pair_values.shape[2]))

    def select_pairs(self, matrices: Tensor) -> Tensor:
        """Convert [batch, nodes, nodes, ...] `matrices` to pair values, dropping the diagonal if self-pairs are off."""
        if self.has_self_pairs:
            return matrices
        # Only views are used, because the gradient of indexing is not deterministic on CUDA.
        off_diagonal = matrices.flatten(1, 2)[:, 1:].unflatten(1, (self.n_nodes - 1, self.n_nodes + 1))[:, :, :-1]
        return off_diagonal.reshape(len(matrices), self.n_nodes, self.n_nodes - 1, *matrices.shape[3:])

    def expand_to_matrix(self, pair_values: Tensor) -> Tensor:
        """Invert `select_pairs` for scalar `pair_values`, with zeros on a dropped diagonal."""
        if self.has_self_pairs:
            return pair_values
        is_pair = ~torch.eye(self.n_nodes, dtype=torch.bool, device=pair_values.device)
        return pair_values.new_zeros(len(pair_values), *is_pair.shape).masked_scatter(is_pair, pair_values)

    def prune_mask(self, probabilities: Tensor, threshold: float) -> None:
        """Keep the pairs whose `probabilities` reach `threshold`, and the active pairs between nodes of low degree.

        The published rule divides a weight of 0.7 among a node's likely edges before thresholding, so a node with more
        than four may lose them. Here a likely edge is always kept, which is equivalent for up to four.
        """
        degrees = self.mask.sum(dim=1)
        previous_weights = PREVIOUS_MASK_WEIGHT * self.mask / degrees.outer(degrees).sqrt()
        is_kept = (probabilities >= threshold) | (previous_weights >= threshold)
        self.mask.copy_(torch.where(is_kept.any(dim=1, keepdim=True), is_kept, self.mask))
