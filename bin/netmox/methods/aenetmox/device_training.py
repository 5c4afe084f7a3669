"""Training of all seeds' autoencoders at once, with torch."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from netmox.methods.aenetmox.autoencoder import BatchedAutoencoder
from netmox.methods.aenetmox.training_plan import draw_dropout_pool, iter_epochs
from netmox.runtime.cuda_graph import CudaGraphFunction
from netmox.runtime.device import use_single_torch_thread
from netmox.settings.aenetmox import AutoencoderSettings


def train_on_device(
    features: np.ndarray, rngs: list[np.random.Generator], settings: AutoencoderSettings, device: str
) -> np.ndarray:
    """Train a model from each of `rngs` on `features`. Return the latent vectors' norms, as seeds x edges."""
    with use_single_torch_thread(), torch.inference_mode():
        model = BatchedAutoencoder([features.shape[1], *settings.hidden_layers, settings.bottleneck], rngs, device)
        rows = torch.tensor(features, dtype=torch.float32, device=device)
        step: Callable[..., None] = model.train_step if device == "cpu" else CudaGraphFunction(model.train_step)
        for arguments in generate_training_steps(rows, sum(model.hidden_widths), rngs, settings):
            step(*arguments)
        norms = torch.cat([model.encode_edges(part.T).square().sum(dim=1).sqrt() for part in rows.split(4096)], dim=1)
    return norms.cpu().numpy()


def generate_training_steps(
    rows: Tensor, hidden_units: int, rngs: list[np.random.Generator], settings: AutoencoderSettings
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yield each step's batch of `rows`, dropout masks and Adam corrections."""
    is_kept = np.array([draw_dropout_pool(hidden_units, len(rows), rng, settings) for rng in rngs])
    masks = torch.from_numpy(is_kept).to(rows.device, torch.float32) / (1 - settings.dropout)
    for epoch in iter_epochs(len(rows), rngs, settings):
        orders, schedule = (torch.from_numpy(array).to(rows.device) for array in (epoch.orders, epoch.corrections))
        shuffled = rows.index_select(0, orders.view(-1)).view(len(rngs), len(rows), -1).mT
        for start, offset, corrections in zip(epoch.starts, epoch.mask_offsets, schedule, strict=True):
            batch = shuffled[:, :, start : start + settings.batch_size]
            yield batch, masks[:, :, offset : offset + batch.shape[2]], corrections
