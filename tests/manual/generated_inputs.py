"""The input files that the manual's commands name. All are generated, and only a few genes' names are real."""

import shutil
import subprocess

import h5py
import numpy as np
import pandas as pd
import scipy.io
from designed_studies import TARGETS_PER_TF, TFS, simulate_donor_study

import netmox
from methods import scenic_study
from netmox.simulation.network import PlantedNetwork
from netmox.simulation.priors import simulate_interactions, simulate_motifs_and_promoters, simulate_truth_set
from pipeline.test_documented_studies import write_10x_directories
from priors.mirror_server import MirrorServer
from priors.synthetic_databases import SyntheticDatabases, generate_database_files

REAL_GENE_NAMES = {"TF0": "IRF7", "TF2": "SOX2", "TF3": "PAX6", "TF4": "SPI1", "TF7": "TBX21", "G30": "ISG15"}
REGULATED_GENE_COUNT = len(TFS) * (TARGETS_PER_TF + 1)
SEURAT_SCRIPT = """
counts <- as(Matrix::readMM("counts.mtx"), "CsparseMatrix")
cells <- read.csv("obs.csv", row.names = 1)
dimnames(counts) <- list(readLines("genes.txt"), rownames(cells))
saveRDS(SeuratObject::CreateSeuratObject(counts, meta.data = cells), "seurat.rds")
"""


def simulate_study(cells=50):
    """Simulate six donors per condition, of two cell types on two days."""
    data = simulate_donor_study(0, shift=1, donor_count=6, cell_count=cells)
    data.var_names = pd.Index([REAL_GENE_NAMES.get(gene, gene) for gene in data.var_names], dtype=object)
    data.obs["day"] = np.resize(np.array(["D0", "D30"], dtype=object), data.n_obs)
    return data


def simulate_databases(data):
    """Simulate databases that contain part of the planted network of `data`."""
    random, genes, targets = (
        np.random.default_rng(0),
        data.var_names.to_numpy(object),
        np.arange(len(TFS), REGULATED_GENE_COUNT),
    )
    network = PlantedNetwork(genes, len(TFS), targets % len(TFS), targets, np.ones(len(targets)))
    priors = *simulate_motifs_and_promoters(network, random), simulate_interactions(network, random)
    truths = simulate_truth_set(network, 0.5, 0.8, random), simulate_truth_set(network, 0.7, 0.3, random)
    return SyntheticDatabases(list(genes), list(network.tfs), *priors, *truths)


def write_mirror(directory):
    databases = simulate_databases(simulate_study())
    directory.mkdir()
    for name, content in (generate_database_files(databases, "mouse") | generate_database_files(databases)).items():
        (directory / name).write_bytes(content)
    return directory


def write_common_inputs(directory, mirror):
    """Write the files that any page may name."""
    data, get_file_name = simulate_study(), MirrorServer({}).get_file_name
    databases = simulate_databases(data)
    directory.mkdir()
    for name in ("cells", "study", "atlas", "midbrain"):
        data.write_h5ad(directory / f"{name}.h5ad")
    data.to_df().to_csv(directory / "expression.csv")
    (directory / "samplesheet.csv").write_text("dataset,path,timepoint_key\ncells,cells.h5ad,day\n")
    (directory / "tfs.txt").write_text("\n".join(databases.tfs))
    databases.chip.to_csv(directory / "chip_targets.tsv", sep="\t", index=False)
    peaks = [f"{chromosome}\t{site - 100}\t{site + 100}\n" for chromosome, site, _ in databases.sites.values()]
    (directory / "atac.bed").write_text("".join(peaks[::2]))
    copies = {"trrust.tsv": "trrust", "dorothea.tsv": "dorothea", "GRCz11.fa.gz": "ucsc_genome"}
    copies |= {"GRCz11.gtf.gz": "gencode", "7955.protein.links.v12.0.txt.gz": "string"}
    for name, database in (copies | {"7955.protein.info.v12.0.txt.gz": "string_info"}).items():
        shutil.copy(mirror / get_file_name(database), directory / name)
    netmox.references(directory / "refs", mirror=str(mirror))

    edges = netmox.infer(data, method="pearson", tfs=directory / "tfs.txt")[["source", "target", "weight"]]
    edges = edges.assign(weight=edges["weight"].abs())
    edges[:2000].to_csv(directory / "pidc.tsv", sep="\t", index=False)
    edges[::2].to_csv(directory / "adjacencies.csv", header=["TF", "target", "importance"], index=False)
    edges[::3].to_csv(directory / "rankedEdges.csv", sep="\t", header=["Gene1", "Gene2", "EdgeWeight"], index=False)
    regulons = edges[:400].groupby("source")["target"].agg("\t".join)
    (directory / "regulons.gmt").write_text("".join(f"{tf}(+)\t\t{genes}\n" for tf, genes in regulons.items()))

    beeline = directory / "inputs" / "small"
    beeline.mkdir(parents=True)
    subset = data[::4, [index for index in range(150) if index % len(TFS) < 4]]
    np.log1p(subset.to_df()).T.to_csv(beeline / "ExpressionData.csv")
    pd.DataFrame({"PseudoTime": np.linspace(0, 1, subset.n_obs)}, subset.obs_names).to_csv(beeline / "PseudoTime.csv")
    truth = pd.DataFrame({"Gene1": np.tile(subset.var_names[:4], 4), "Gene2": subset.var_names[4:]})
    truth.to_csv(beeline / "refNetwork.csv", index=False)
    for name in ("ExpressionData.csv", "PseudoTime.csv"):
        shutil.copy(beeline / name, directory)
    return directory


def write_results(directory, **options):
    netmox.run(directory / "samplesheet.csv", references=directory / "refs", outdir=directory / "results", **options)


def write_usage_inputs(directory):
    data = simulate_study()
    for week, cells in (("week3", data[::2]), ("week5", data[1::2])):
        (path := directory / "cortex" / week).mkdir(parents=True)
        scipy.io.mmwrite(path / "matrix.mtx", cells.X.T)
        (path / "genes.tsv").write_text("\n".join(cells.var_names))
        (path / "barcodes.tsv").write_text("\n".join(cells.obs_names))
    data.obs[::2][["cell_type"]].to_csv(directory / "cortex" / "week3_cells.csv", index_label="barcode")


def write_shortlist_inputs(directory):
    """tests/reporting/test_shortlist_page.py runs the page on the real cells, and checks what it says of them."""
    data = simulate_study()
    data.obs["condition"] = data.obs["condition"].replace({"control": "CTRL", "case": "STIM"})
    data.write_h5ad(directory / "kang_ifnb.h5ad")


def write_tutorial_inputs(directory):
    """tests/api/test_tutorial.py runs the page on the real cells, and checks what it says of them."""
    write_shortlist_inputs(directory)
    (directory / "kang_ifnb.h5ad").rename(directory / "kang_8_donors.h5ad")


def write_seurat_object(directory):
    data = simulate_study()
    scipy.io.mmwrite(directory / "counts.mtx", data.X.T)
    data.obs.to_csv(directory / "obs.csv")
    (directory / "genes.txt").write_text("\n".join([*data.var_names, ""]))
    subprocess.run(["Rscript", "-e", SEURAT_SCRIPT], cwd=directory, check=True)


def write_organoids(directory):
    """The paper's preset requires 5,000 cells in a group. One has them, with few TFs, since arboreto is slow."""
    data = simulate_study(cells=520)
    data = data[
        :, [index for index in range(data.n_vars) if index >= REGULATED_GENE_COUNT or index % len(TFS) < 5]
    ].copy()
    data.obs["week"] = data.obs["month"] = "3"
    data.write_h5ad(directory / "cortical.h5ad")
    data[:200].copy().write_h5ad(directory / "forebrain.h5ad")


def write_trajectories(directory):
    netmox.dynamics.simulate(
        directory / "made", nodes=5, train_trajectories=50, valid_trajectories=5, test_trajectories=5
    )
    shutil.copy(next(directory.glob("made/loc_train_*.npy")), directory / "trajectories.npy")


def write_pyscenic_inputs(directory):
    """Write the ranking database, motif table, TF list and loom that a pySCENIC user has."""
    genes = [*scenic_study.GENES, *(f"FAR{number}" for number in range(4000))]  # `pyscenic ctx` reads the best 5,000.
    scenic_study.build_rankings(genes).to_feather(directory / "hg38.genes_vs_motifs.rankings.feather")
    scenic_study.write_annotations(scenic_study.build_annotations(), directory / "motifs.tbl")
    (directory / "allTFs_hg38.txt").write_text("\n".join(scenic_study.TFS))
    cells = scenic_study.simulate_cells()
    with h5py.File(directory / "cells.loom", "w") as loom:
        loom["matrix"] = cells.to_numpy(np.float32).T
        loom["row_attrs/Gene"], loom["col_attrs/CellID"] = cells.columns.to_numpy("S"), cells.index.to_numpy("S")
        for group in ("layers", "row_graphs", "col_graphs"):
            loom.create_group(group)


WRITERS_BY_PAGE = {
    "activity": write_seurat_object,
    "analyses": write_results,
    "benchmarks": write_organoids,
    "dynamics": write_trajectories,
    "evaluation": lambda directory: write_results(directory, methods="grnboost2", networks_only=True),
    "inputs": write_seurat_object,
    "report": write_results,
    "scenic": write_pyscenic_inputs,
    "studies": lambda directory: write_10x_directories(simulate_study(), directory),
    "shortlist": write_shortlist_inputs,
    "tutorial": write_tutorial_inputs,
    "usage": write_usage_inputs,
}
