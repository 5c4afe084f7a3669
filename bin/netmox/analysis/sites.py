"""The binding sites of edges, as a sentence and as BED, and the tables of motifs and of peak-gene links."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from netmox.io.files import write_atomically
from netmox.io.symbols import find_symbol_indices
from netmox.io.tables import escape_formula
from netmox.preprocessing.group import GeneSet
from netmox.priors.derived import MotifMatrices, PeakLinks

SITE_COLUMNS = ("site_chromosome", "site_start", "site_end", "site_strand", "site_distance", "site_motif", "site_p")


def describe_site(edge: Mapping[str, Any]) -> str:
    """Describe the best site of `edge`, a row of an edge table, with 1-based coordinates. Return '' if it has none."""
    if pd.isna(edge.get("site_start")):
        return ""
    chromosome, start, end, strand, distance, motif, p_value = (edge[name] for name in SITE_COLUMNS)
    position = f"{abs(int(distance)):,} bases {'upstream' if distance < 0 else 'downstream'} of the start site"
    return (
        f"Best site: {chromosome}:{int(start) + 1}-{int(end)} ({strand}), {position}; motif {motif}, p = {p_value:.2g}."
    )


def write_site_bed(edges: pd.DataFrame, table_path: str, results: Path) -> list[str]:
    """Write the sites of `edges` as sorted BED6 beside their table, `table_path` in `results`. List the written file.

    A site is named TF>target|motif, and scored -100 log10(p).
    """
    if "site_start" not in edges:
        return []
    sites = edges.dropna(subset="site_start").astype({"site_chromosome": str})
    columns = sites.sort_values(["site_chromosome", "site_start"], kind="stable")[["source", "target", *SITE_COLUMNS]]
    lines = []
    for source, target, chromosome, start, end, strand, _, motif, p_value in columns.itertuples(index=False):
        name = escape_formula(re.sub(r"\s", "_", f"{source}>{target}|{motif}"))
        score = min(round(-100 * np.log10(max(p_value, 1e-10))), 1000)
        lines.append(f"{chromosome}\t{start}\t{end}\t{name}\t{score}\t{strand}\n")
    path = table_path.removesuffix(".tsv") + "_sites.bed"
    with write_atomically(results / path) as temporary_path:
        temporary_path.write_text("".join(lines), encoding="utf-8")
    return [path]


def tabulate_motifs(matrices: MotifMatrices, genes: GeneSet) -> pd.DataFrame:
    """Return the base probabilities at each position of each motif of the TFs among `genes`."""
    tf_indices = find_symbol_indices(genes.symbols, matrices.tfs.tolist())
    tfs = pd.DataFrame({"tf": genes.names, "tf_index": tf_indices})[np.array(genes.is_regulator)]
    pairs = tfs.merge(pd.DataFrame(matrices.tf_motif_pairs.astype(np.int64), columns=["tf_index", "motif_index"]))
    motif_indices = np.arange(len(matrices.motifs)).repeat(np.diff(matrices.bounds))
    positions = pd.DataFrame(matrices.probabilities.round(4), columns=list("ACGT")).assign(
        motif_index=motif_indices,
        motif=matrices.motifs[motif_indices],
        position=np.arange(len(motif_indices)) - matrices.bounds[motif_indices] + 1,
    )
    return pairs.merge(positions)[["tf", "motif", "position", *"ACGT"]]


def tabulate_links(links: PeakLinks, correlation_z: np.ndarray | None, genes: GeneSet) -> pd.DataFrame:
    """Return the `links` of `genes`, in a layout that --peak-gene-links reads. `correlation_z` has a value per link."""
    names = pd.Series(genes.names, find_symbol_indices(genes.symbols, links.genes.tolist())).groupby(level=0).first()
    codes, starts, ends = links.peaks[links.pairs[:, 0]].T
    table = pd.DataFrame({"chrom": links.chromosomes[codes], "start": starts, "end": ends})
    table = table.assign(
        gene=names.reindex(links.pairs[:, 1]).to_numpy(),
        distance=(np.clip(links.start_sites, starts, np.maximum(ends - 1, starts)) - links.start_sites) * links.strands,
        weight=links.weights,
        accessibility=links.accessibility[links.pairs[:, 0]].round(3),
        correlation_z=pd.array(
            np.full(len(table), np.nan) if correlation_z is None else correlation_z.round(2), "Float32"
        ),
    )
    return table.dropna(subset="gene")
