"""Trajectories as the neural networks' input: scaled, split, and cut into segments of equal length."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from netmox.runtime.errors import InputError
from netmox.settings.neural import NeuralSettings
from netmox.structure.trajectories import Trajectories

VALIDATION_DIVISOR = 5  # Without a validation split, one trajectory in this many is held out.


class FeatureScales(NamedTuple):
    """Each feature's mean, standard deviation and root mean square change per time step."""

    mean: Tensor
    sd: Tensor
    rms_change: Tensor


class Batch(NamedTuple):
    series: Tensor
    """The encoder's input, as [trajectories, nodes, times, features]."""
    window: Tensor
    """The time slice of `series` that the decoder predicts."""
    noise: Tensor
    """Logistic noise, as [trajectories, targets, sources]: the difference of the two classes' Gumbel draws."""


class ScaledSeries:
    """float32 splits as [trajectories, nodes, times, features], scaled so that the training split spans -1 to 1."""

    def __init__(self, trajectories: Trajectories, settings: NeuralSettings, device: str) -> None:
        self.settings, self.device = settings, device
        self.length = min(trajectories.n_times, settings.neural_length)
        self.n_nodes, self.n_features = trajectories.n_nodes, trajectories.n_features
        train, valid, max_valid = trajectories.train, trajectories.valid, settings.neural_validation
        if valid is None:
            n_held_out = min(len(train) // VALIDATION_DIVISOR, max_valid)
            train, valid = (train[:-n_held_out], train[-n_held_out:]) if n_held_out else (train, train)
        group_sizes = trajectories.feature_group_sizes or (1,) * self.n_features
        self._feature_groups = np.split(np.arange(self.n_features), np.cumsum(group_sizes)[:-1])
        minima = self._pool_feature_groups(train.min(axis=(0, 1, 3)), np.min)
        maxima = self._pool_feature_groups(train.max(axis=(0, 1, 3)), np.max)
        midpoints, half_ranges = (maxima / 2 + minima / 2)[:, None], _replace_zeros(maxima / 2 - minima / 2)[:, None]

        def scale_split(values: np.ndarray) -> np.ndarray:
            """Scale [trajectories, times, features, nodes] `values` by the training range. Move nodes to axis 1."""
            return np.ascontiguousarray(((values - midpoints) / half_ranges).transpose(0, 3, 1, 2), np.float32)

        self.train = scale_split(train)
        self.valid = self._cut_segments(scale_split(valid[:max_valid]))[:max_valid]
        self.observed = self._cut_segments(scale_split(trajectories.observed))
        if (self.train == self.train[:, :, :1]).all():
            raise InputError("Every training trajectory is constant over time, so a neural method cannot be trained.")

    def compute_scales(self) -> FeatureScales:
        """Return the training split's scales, or the identity scaling under `--neural-scaling range`."""
        mean, sd, rms_change = np.zeros(self.n_features), np.ones(self.n_features), np.ones(self.n_features)
        if self.settings.neural_scaling == "change":
            mean = self._pool_feature_groups(self.train.mean(axis=(0, 1, 2), dtype=float), np.mean)
            sd = self._compute_feature_rms(self.train - mean.astype(np.float32))
            rms_change = self._compute_feature_rms(np.diff(self.train, axis=2))
        return FeatureScales(*map(self._copy_to_device, (mean, sd, rms_change)))

    def sample_batches(self, n_batches: int | None, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield `n_batches` random training batches, or with None enough to cover every segment exactly once."""
        batch_size, n_offsets = self.settings.neural_batch_size, self.train.shape[2] - self.length + 1
        n_segments = len(self.train) * n_offsets
        if n_batches is None:
            batch_indices = np.split(rng.permutation(n_segments), range(batch_size, n_segments, batch_size))
        else:
            batch_indices = list(rng.integers(n_segments, size=(n_batches, batch_size)))
        segments = np.lib.stride_tricks.sliding_window_view(self.train, self.length, axis=2).swapaxes(3, 4)
        window_steps = min(self.settings.neural_window or self.length, self.length - 1)
        for indices in batch_indices:
            series = self._copy_to_device(segments[indices // n_offsets, :, indices % n_offsets])
            start = int(rng.integers(self.length - window_steps))
            yield Batch(series, series[:, :, start : start + window_steps + 1], self._draw_noise(len(series), rng))

    def iterate_batches(self, values: np.ndarray) -> Iterator[Batch]:
        """Yield the split `values` in order, with the same noise on every call, so that epochs are comparable."""
        rng = np.random.default_rng(self.settings.seed)
        for start in range(0, len(values), self.settings.neural_batch_size):
            series = self._copy_to_device(values[start : start + self.settings.neural_batch_size])
            yield Batch(series, series, self._draw_noise(len(series), rng))

    def _cut_segments(self, values: np.ndarray) -> np.ndarray:
        """Cut the split `values` into disjoint segments of `length` time points, stacked along the first axis."""
        starts = range(0, values.shape[2] - self.length + 1, self.length)
        return np.concatenate([values[:, :, start : start + self.length] for start in starts])

    def _pool_feature_groups(self, per_feature: np.ndarray, reduce: Callable[[np.ndarray], Any]) -> np.ndarray:
        """Replace each value of `per_feature` with `reduce` over the features that share its unit."""
        return np.concatenate([np.full(len(group), reduce(per_feature[group])) for group in self._feature_groups])

    def _compute_feature_rms(self, values: np.ndarray) -> np.ndarray:
        """Return the RMS of each feature (last axis) of `values`, pooled over features of one unit, or 1 if it is 0."""
        mean_squares = np.square(values).mean(axis=(0, 1, 2), dtype=float)
        return _replace_zeros(np.sqrt(self._pool_feature_groups(mean_squares, np.mean)))

    def _draw_noise(self, batch_size: int, rng: np.random.Generator) -> Tensor:
        """Draw [batch, targets, sources] logistic noise, for sampling edges from their log-odds."""
        return self._copy_to_device(rng.logistic(size=(batch_size, self.n_nodes, self.n_nodes)))

    def _copy_to_device(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(self.device)


def _replace_zeros(scales: np.ndarray) -> np.ndarray:
    """Return `scales` with 1 in place of each 0, so that dividing by them is safe."""
    return np.where(scales > 0, scales, 1.0)
