"""The inputs of pySCENIC's protocol at their official size: `pbmc3k` as a loom, and a generated cisTarget database."""

import gzip
import sys
from dataclasses import dataclass
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
from grnboost2_cases import DATA, MIN_CELLS
from pyarrow import feather

MOTIF_COUNT, GENE_COUNT = 6000, 27_000
NETMOX = Path(sys.executable).with_name("netmox")


@dataclass(frozen=True)
class ScenicInputs:
    directory: Path
    loom = "pbmc3k.loom"
    tfs = "allTFs_hg38.txt"
    rankings = "generated.genes_vs_motifs.rankings.feather"
    annotations = "motifs.tbl"

    def write_missing_files(self) -> None:
        """Write the inputs to `directory`, unless an earlier run did."""
        if (self.directory / self.annotations).exists():
            return
        self.directory.mkdir(parents=True, exist_ok=True)
        references = DATA / "references" / "human"
        (self.directory / self.tfs).write_bytes(gzip.decompress((references / f"{self.tfs}.gz").read_bytes()))
        cells = anndata.read_h5ad(DATA / "expression" / "pbmc3k" / "pbmc3k.h5ad")
        cells.var_names_make_unique()
        is_expressed = np.ravel((cells.X > 0).sum(axis=0)) >= MIN_CELLS
        _write_loom(cells[:, is_expressed], self.directory / self.loom)

        table = pd.read_csv(references / "RcisTarget_motifAnnotations_hgnc_v10.tsv.gz", sep="\t", keep_default_na=False)
        motifs = table.sort_values("keptInRanking", ascending=False, kind="stable")["motif"].unique()[:MOTIF_COUNT]
        genes = pd.Index([*cells.var_names[is_expressed], *table["TF"], *cells.var_names]).unique()[:GENE_COUNT]
        _write_rankings(sorted(motifs), sorted(genes), self.directory / self.rankings)
        columns = {
            "#motif_id": table["motif"],
            "gene_name": table["TF"],
            "motif_similarity_qvalue": np.where(table["inferred_MotifSimil"], 0.0005, 0),
            "orthologous_identity": np.where(table["inferred_Orthology"], 0.8, 1),
            "description": table["description"].str.replace('"', ""),
        }
        pd.DataFrame(columns).to_csv(self.directory / self.annotations, sep="\t", index=False)

    def build_commands(self, threads: int) -> dict[str, list[object]]:
        """Return the protocol's three commands by name, to run in order in `directory`."""
        arguments = {
            "grn": f"{self.loom} {self.tfs} --seed 0 -o adjacencies.csv",
            "ctx": f"adjacencies.csv {self.rankings} --annotations_fname {self.annotations} "
            f"--expression_mtx_fname {self.loom} --mask_dropouts -o motifs.csv",
            "aucell": f"{self.loom} motifs.csv -o output.loom",
        }
        return {
            name: [NETMOX, "pyscenic", name, *text.split(), "--num_workers", threads]
            for name, text in arguments.items()
        }


def _write_loom(cells: anndata.AnnData, path: Path) -> None:
    """Write `cells` with loompy's chunks and compression."""
    with h5py.File(path, "w") as file:
        file.create_dataset("matrix", data=cells.X.T.toarray(), chunks=(64, 64), compression="gzip", compression_opts=2)
        file["row_attrs/Gene"], file["col_attrs/CellID"] = cells.var_names.tolist(), cells.obs_names.tolist()
        for name in ("layers", "row_graphs", "col_graphs", "attrs"):
            file.create_group(name)


def _write_rankings(motifs: list[str], genes: list[str], path: Path) -> None:
    """Write a random ranking of `genes` for each of `motifs`, compressed as the official files are."""
    ranks = np.tile(np.arange(len(genes), dtype=np.int16), (len(motifs), 1))
    columns = np.random.default_rng(0).permuted(ranks, axis=1, out=ranks).T.copy()
    feather.write_feather(
        pa.table([*columns, motifs], [*genes, "motifs"]), path, compression="zstd", compression_level=6
    )
