"""The constants and random draws of the autoencoder's training, which are the same on every device."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from netmox.numerics.adam_schedule import compute_adam_schedule
from netmox.runtime.progress import track_progress
from netmox.settings.aenetmox import AutoencoderSettings

NORM_EPSILON, NORM_MOMENTUM = 1e-5, 0.1  # The defaults of torch.nn.BatchNorm1d.
MASK_OFFSET_COUNT = 1024


class Epoch(NamedTuple):
    orders: np.ndarray  # Seeds x edges: a permutation each.
    starts: np.ndarray  # Per step: the position of its batch in `orders`.
    mask_offsets: np.ndarray  # Per step: its first column of the dropout pool.
    corrections: np.ndarray  # Per step: its row of `compute_adam_schedule`.


def draw_initial_layers(encoder_widths: list[int], rng: np.random.Generator) -> list[tuple[np.ndarray, ...]]:
    """Return each layer's weight and bias and, if it is hidden, gain. `encoder_widths` run up to the bottleneck."""
    layers: list[tuple[np.ndarray, ...]] = []
    for index, (inputs, outputs) in enumerate(pairwise(encoder_widths + encoder_widths[-2::-1]), 1):
        draws = rng.uniform(-1, 1, (outputs, inputs + 1)) / np.sqrt(inputs)
        is_hidden = index % (len(encoder_widths) - 1) != 0
        layers.append((draws[:, :-1], *((np.zeros(outputs), np.ones(outputs)) if is_hidden else (draws[:, -1],))))
    return layers


def draw_dropout_pool(
    hidden_units: int, edge_count: int, rng: np.random.Generator, settings: AutoencoderSettings
) -> np.ndarray:
    """Return whether each unit is kept, with more columns than a batch. Each step takes a random window of them.

    Fresh masks would cost more than the rest of a step.
    """
    column_count = min(settings.batch_size, edge_count) + MASK_OFFSET_COUNT
    return rng.random((hidden_units, column_count), np.float32) >= settings.dropout


def iter_epochs(edge_count: int, rngs: list[np.random.Generator], settings: AutoencoderSettings) -> Iterator[Epoch]:
    """Yield the draws of each epoch, with an order of the edges from each of `rngs`."""
    starts = np.arange(0, edge_count - 1, settings.batch_size)  # Batch norm cannot take a last batch of one.
    schedule = compute_adam_schedule(settings.learning_rate, settings.epochs * len(starts))
    offset_rng = np.random.default_rng([settings.seed, 0, 1])
    for corrections in track_progress(np.split(schedule, settings.epochs), settings.epochs, "Training"):
        orders = np.array([rng.permutation(edge_count) for rng in rngs])
        yield Epoch(orders, starts, offset_rng.integers(MASK_OFFSET_COUNT, size=len(starts)), corrections)
