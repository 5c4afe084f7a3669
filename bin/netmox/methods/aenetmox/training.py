"""Training of AENetMoX's autoencoders, on the CPU or a GPU."""

import numpy as np

from netmox.methods.aenetmox.cpu_autoencoder import CpuAutoencoder
from netmox.methods.aenetmox.training_plan import iter_epochs
from netmox.runtime.errors import InputError
from netmox.runtime.threads import limit_blas_threads, map_in_order
from netmox.settings.aenetmox import AutoencoderSettings


def compute_latent_norms(
    features: np.ndarray, settings: AutoencoderSettings, device: str, threads: int = 1
) -> np.ndarray:
    """Train a model per seed on `features`, edges x features. Return the latent vectors' norms, as seeds x edges."""
    rngs = [np.random.default_rng([settings.seed, index]) for index in range(settings.seeds)]

    def train_seed(rng: np.random.Generator) -> np.ndarray:
        model = CpuAutoencoder(features, rng, settings)
        for epoch in iter_epochs(len(features), [rng], settings):
            model.train_epoch(epoch)
        return np.linalg.norm(model.encode_edges(), axis=1)

    if device == "cpu":
        with limit_blas_threads():
            norms = np.array(list(map_in_order(train_seed, rngs, threads)))
    else:
        from netmox.methods.aenetmox.device_training import train_on_device

        norms = train_on_device(features, rngs, settings, device)
    if not np.isfinite(norms).all():
        raise InputError(f"The autoencoder diverged with --learning-rate {settings.learning_rate:g}. Use a lower rate.")
    return norms
