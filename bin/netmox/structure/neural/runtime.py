"""The determinism and the memory that training requires of the process and the device."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import torch

from netmox.runtime.device import use_single_torch_thread
from netmox.runtime.errors import InputError
from netmox.settings.neural import NeuralSettings
from netmox.structure.neural.recipe import Recipe
from netmox.structure.neural.series import ScaledSeries

MEMORY_ADVICE = "Lower --neural-batch-pairs, --neural-width or --neural-length, or use fewer nodes."
_torch_state_lock = Lock()  # torch's random state and thread count are global to the process.


@contextmanager
def enforce_determinism(device: str) -> Iterator[None]:
    """Make training on `device` reproducible from a seed, and restore torch's global state on exit."""
    gpus = [] if device == "cpu" else [torch.cuda.current_device()]
    cudnn_flags = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    with _torch_state_lock, use_single_torch_thread(), torch.random.fork_rng(gpus), cudnn_flags, torch.enable_grad():
        try:
            yield
        except torch.cuda.OutOfMemoryError:
            raise InputError(f"The GPU ran out of memory. {MEMORY_ADVICE}") from None


def seed_torch(seed: int, device: str) -> None:
    torch.default_generator.manual_seed(seed)
    if device != "cpu":
        torch.cuda.manual_seed(seed)


def require_memory(recipe: Recipe, series: ScaledSeries, settings: NeuralSettings) -> None:
    """Raise if training on the CPU needs more than the physical memory, since the OS would kill the process."""
    window = min(settings.neural_window or series.length, series.length)
    # The peak number of float32 [batch, pairs, width] arrays, in validation or in training.
    n_arrays = max(2 * series.length, 4 * window + (3 * series.length if recipe.is_recurrent else 0))
    required_bytes = 4 * n_arrays * settings.neural_batch_size * series.n_nodes**2 * settings.neural_width
    physical_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if series.device == "cpu" and required_bytes > physical_bytes:
        raise InputError(
            f"{recipe.name} requires at least {required_bytes / 1e9:,.0f} GB for {series.n_nodes:,} nodes, but this "
            f"machine has {physical_bytes / 1e9:,.0f} GB of memory. {MEMORY_ADVICE}"
        )
