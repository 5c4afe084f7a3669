"""A simulated study, its references and its regulons, which the tests of the functions on AnnData share."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from designed_studies import TARGETS_PER_TF, TFS, simulate_donor_study

import netmox
from netmox.priors.motifs import write_motifs
from netmox.priors.promoters import write_promoters
from netmox.simulation.network import PlantedNetwork
from netmox.simulation.priors import simulate_motifs_and_promoters


@pytest.fixture(scope="session")
def donor_cells():
    """Counts with a mitochondrial gene, a rare gene and a first cell that is empty. Tests must not change them."""
    cells = simulate_donor_study(0, shift=1, cell_count=80)
    counts = cells.X.toarray()
    counts[0], counts[5:, -1] = 0, 0
    genes = pd.DataFrame(index=[*cells.var_names[:-2], "MT-CO1", "RARE"])
    return anndata.AnnData(scipy.sparse.csr_matrix(counts), cells.obs, genes)


@pytest.fixture
def adata(donor_cells):
    return donor_cells.copy()


@pytest.fixture(scope="session")
def donor_references(donor_cells, tmp_path_factory):
    directory, targets = tmp_path_factory.mktemp("donors"), np.arange(len(TFS), len(TFS) * (TARGETS_PER_TF + 1))
    genes = donor_cells.var_names.to_numpy(object)
    network = PlantedNetwork(genes, len(TFS), targets % len(TFS), targets, np.ones(len(targets)))
    motifs, promoters = simulate_motifs_and_promoters(network, np.random.default_rng(0))
    sources = {
        "tfs": directory / "tfs.txt",
        "motifs": directory / "motifs.jaspar",
        "promoters": directory / "tss.fa.gz",
    }
    sources["tfs"].write_text("\n".join(TFS))
    write_motifs(motifs, sources["motifs"])
    write_promoters(promoters, sources["promoters"])
    return netmox.references(directory / "references", species="simulated", no_download=True, **sources)


@pytest.fixture(scope="session")
def regulons(donor_cells, donor_references):
    return netmox.infer_regulons(donor_cells, references=donor_references, sample_key="donor")


@pytest.fixture(scope="session")
def scored_cells(donor_cells, regulons):
    cells = donor_cells.copy()
    netmox.score_regulons(cells, regulons)
    netmox.score_regulons(cells, regulons, method="ulm")
    netmox.binarize_activity(cells)
    return cells
