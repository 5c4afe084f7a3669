"""A small time course with known regulons, whose names contain markup that must be escaped."""

import anndata
import numpy as np
import pandas as pd
import scipy.sparse

DATASET = "</title><img src=x onerror=window.hacked=1>"
INDUCED_TF = "</script><script>window.hacked=1</script>"
TFS = [INDUCED_TF, "<b>bold</b>", "=1+1", "__proto__", "$x^$", "%{y}" + "{" * 2 + "7*7" + "}" * 2, "NA", "TF7"]
TIMEPOINTS = ["D0", "<i>D6</i>", "10"]
TERM = "<a href='x'>programme</a>"
TARGETS = {tf: [f"G{i}x{j}" for j in range(15)] for i, tf in enumerate(TFS)}
# Each is removed by a different filter.
FILTERED_TFS = ["RARE", "LATE", "LONELY"]
SMALL_TIMEPOINT = "D30"
SITES = {INDUCED_TF: "GAAACCGAAACT", "__proto__": "TGACTCATGGTC", "TF7": "CACGTGGCTTAA"}
SITE_TARGET_COUNT = 8  # The first targets of each TF in `SITES` have its site.


def simulate_cells():
    """Simulate counts in which `INDUCED_TF` increases over time, and cells of type `frail` often fail QC for depth."""
    rng, cell_count = np.random.default_rng(0), 600
    timepoints, is_fragile = np.arange(cell_count) % 3, rng.random(cell_count) < 0.2
    activity = rng.normal(size=(cell_count, len(TFS)))
    activity[:, 0] += 1.5 * (timepoints - 1)
    rates = {tf: np.exp(1 + 0.8 * activity[:, i]) for i, tf in enumerate(TFS)}
    rates |= {gene: np.exp(0.7 * activity[:, i]) for i, tf in enumerate(TFS) for gene in TARGETS[tf]}
    rates |= {f"NOISE{i}": np.full(cell_count, 10.0) for i in range(100)}
    rates |= {
        "RARE": 9.0 * (np.arange(cell_count) < 4),
        "LATE": 2.0 * (timepoints == 1),
        "LONELY": np.ones(cell_count),
        "RPL3": np.ones(cell_count),
    }
    depth = np.where(is_fragile & (rng.random(cell_count) < 0.4), 0.01, 1)
    counts = rng.poisson(np.column_stack(list(rates.values())) * depth[:, None]).astype(np.float32)
    obs = pd.DataFrame(
        {
            "day": pd.Categorical.from_codes(timepoints, pd.Index(TIMEPOINTS, dtype=object), ordered=True),
            "type": pd.Categorical.from_codes(
                is_fragile.astype(int), pd.Index(["<u>hardy</u>", "frail"], dtype=object)
            ),
            "donor": np.arange(cell_count) // 3 % 4,
        },
        index=pd.Index([f"c{i}" for i in range(cell_count)], dtype=object),
    )
    return anndata.AnnData(scipy.sparse.csr_matrix(counts), obs, pd.DataFrame(index=pd.Index(rates, dtype=object)))


def write_browser_study(directory):
    """Write the study with motifs, an embedding and a timepoint of 30 cells, and a second dataset of noise."""
    sheet, sources = write_study(directory)
    cells, rng = simulate_cells(), np.random.default_rng(0)
    days = cells.obs["day"].cat.add_categories(SMALL_TIMEPOINT)
    cells.obs["day"] = days.mask((days == TIMEPOINTS[-1]) & (np.arange(len(cells)) < 90), SMALL_TIMEPOINT)
    cells.obsm["X_umap"] = np.column_stack([np.arange(len(cells)) % 3, rng.random(len(cells))])
    cells.write_h5ad(directory / "cells.h5ad")
    noise = cells[cells.obs["day"] == TIMEPOINTS[0]].copy()
    noise.X = rng.poisson(3, noise.shape).astype(np.float32)
    noise.write_h5ad(directory / "noise.h5ad")
    pd.DataFrame({"dataset": [DATASET, "noise"], "path": ["cells.h5ad", "noise.h5ad"]}).to_csv(sheet, index=False)

    sites = {gene: SITES[tf] for tf in SITES for gene in TARGETS[tf][:SITE_TARGET_COUNT]}
    promoters = (
        f">{gene}\n{''.join(rng.choice(list('ACGT'), 60))}{sites.get(gene, '')}\n"
        for gene in cells.var_names[len(TFS) :]
    )
    (directory / "promoters.fa").write_text("".join(promoters))
    with (directory / "motifs.jaspar").open("w") as file:
        for index, (tf, site) in enumerate(SITES.items()):
            file.write(f">M{index}\t{tf}\n")
            file.writelines(f"{base} [ {' '.join('97' if b == base else '1' for b in site)} ]\n" for base in "ACGT")
    return sheet, sources | {"motifs": directory / "motifs.jaspar", "promoters": directory / "promoters.fa"}


def list_known_edges(start, stop):
    """List the edges to the targets `start:stop` of every TF except the last."""
    return [(tf, gene) for tf in TFS[:-1] for gene in TARGETS[tf][start:stop]]


def write_study(directory):
    """Write the study to `directory`, and return the samplesheet's path and the reference sources by role."""
    simulate_cells().write_h5ad(directory / "cells.h5ad")
    pd.DataFrame({"dataset": [DATASET], "path": ["cells.h5ad"]}).to_csv(directory / "sheet.csv", index=False)
    (directory / "tfs.txt").write_text("\n".join(TFS + FILTERED_TFS))
    for name, edges in {"curated": list_known_edges(0, 5), "bound": list_known_edges(3, 10)}.items():
        pd.DataFrame(edges, columns=["source", "target"]).to_csv(directory / f"{name}.tsv", sep="\t", index=False)
    sets = {TERM: TARGETS[INDUCED_TF], "other": TARGETS["TF7"], "noise": [f"NOISE{i}" for i in range(20)]}
    (directory / "go_process.gmt").write_text("".join("\t".join([name, "", *sets[name]]) + "\n" for name in sets))
    files = {"tfs": "tfs.txt", "validation": "curated.tsv", "chip": "bound.tsv", "gene_sets": "go_process.gmt"}
    return directory / "sheet.csv", {role: directory / name for role, name in files.items()}
