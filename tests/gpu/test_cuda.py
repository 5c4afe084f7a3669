"""CUDA against the CPU. Run by `make test-gpu`, which fails where there is no GPU."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from null_studies import simulate_depth_only

import netmox
from netmox.methods.aenetmox.autoencoder import BatchedAutoencoder
from netmox.methods.aenetmox.device_training import generate_training_steps
from netmox.methods.aenetmox.training import compute_latent_norms
from netmox.runtime.device import choose_device
from netmox.settings.aenetmox import AutoencoderSettings
from support import assert_same_network, build_expression


@pytest.fixture(autouse=True)
def cuda():
    return choose_device(gpu=True)


def test_gpu_network_matches_cpu_within_seed_variation(study, study_references):
    def infer_edges(**options):
        return netmox.infer(study / "simulated.h5ad", method="aenetmox", references=study_references, **options)

    torch.cuda.reset_peak_memory_stats()
    on_gpu = infer_edges(gpu=True)
    assert torch.cuda.max_memory_allocated() > 0
    assert_same_network(on_gpu, infer_edges(), [infer_edges(seed=seed) for seed in (1, 2, 3)])


def test_cuda_graph_training_matches_eager_training(monkeypatch, cuda):
    features = np.random.default_rng(0).normal(size=(600, 26))
    settings = AutoencoderSettings(seeds=2, epochs=6)
    replays = []
    replay = torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    replayed = compute_latent_norms(features, settings, cuda)
    assert len(replays) == 6 * 3 - 2 * 3  # All steps but the warm-up of each of the two batch sizes.
    monkeypatch.setattr("netmox.methods.aenetmox.device_training.CudaGraphFunction", lambda step: step)
    np.testing.assert_allclose(replayed, compute_latent_norms(features, settings, cuda), atol=1e-4)


def test_gpu_gradient_matches_cpu(cuda):
    """Compare gradients, not updated weights: Adam magnifies the rounding error of a zero gradient."""
    rows = torch.tensor(np.random.default_rng(0).normal(size=(256, 26)), dtype=torch.float32)

    def compute_gradient(device):
        rngs = [np.random.default_rng(seed) for seed in range(2)]
        model = BatchedAutoencoder([26, 64, 32, 16, 8], rngs, device)
        steps = generate_training_steps(rows.to(device), sum(model.hidden_widths), rngs, AutoencoderSettings())
        return model.compute_gradient(*next(steps)[:2]).cpu()

    torch.testing.assert_close(compute_gradient(cuda), compute_gradient("cpu"), atol=1e-6, rtol=1e-4)


def test_depth_gives_no_edge_on_the_device(cuda):
    means = pd.Series(np.random.default_rng(0).lognormal(0, 1.5, 2000)).rename("G{}".format)
    cells = simulate_depth_only(means, np.random.default_rng(1), cell_count=20_000, depth_sd=0.8)
    on_gpu, on_cpu, plain = (
        build_expression(cells, list(means.index[:200]), 1e4, plain_correlation=is_plain, device=device)
        for device, is_plain in ((cuda, False), ("cpu", False), (cuda, True))
    )
    np.testing.assert_allclose(on_gpu.r, on_cpu.r, atol=1e-5)
    assert len(on_gpu.fdr.find_discoveries(0.05)) == 0
    assert len(plain.fdr.find_discoveries(0.05)) > 1000


def test_max_pairs_fit_in_one_gigabyte_of_device_memory(cuda):
    rng = np.random.default_rng(0)
    counts = scipy.sparse.random(3000, 40_000, 0.05, "csr", np.float32, rng)
    adata = anndata.AnnData(counts)
    adata.var_names = [f"g{i}" for i in range(adata.n_vars)]
    tfs = list(adata.var_names[:2500])
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    r = build_expression(adata, tfs, device=cuda, threads=4).r
    assert torch.cuda.max_memory_reserved() < 1e9
    np.testing.assert_allclose(r, build_expression(adata, tfs, threads=4).r, atol=1e-5)
