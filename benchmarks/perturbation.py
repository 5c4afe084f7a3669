"""Each method's network of unperturbed cells, scored on measured TF perturbations. Prints Markdown.

    python benchmarks/perturbation.py --work WORK

The references and the networks stay in the work directory, and later calls reuse them.
"""

from collections.abc import Iterator

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from compared_methods import Benchmark
from five_sets import DATA_DIRECTORY, format_table
from fusion import DEFAULTS
from null_studies import log_normalise
from scipy.sparse import csr_matrix
from scipy.stats import rankdata, ttest_ind

from netmox.core.expression import Expression
from netmox.evaluation.controls import build_control_rankings
from netmox.evaluation.universe import bin_by_expression

PERTURBATION_DIRECTORY = DATA_DIRECTORY / "perturbation"
MIN_ABSOLUTE_Z, NORMAN_DIFFERENTIAL_FRACTION = 4, 0.05
TF_COUNT, BIN_COUNT, DRAW_COUNT = 100, 100, 200


def load_papalexi() -> tuple[AnnData, pd.DataFrame]:
    """Return the log-normalised control cells, and the labels of the knock-outs of measured genes.

    Labels have the columns `tf`, `gene` and `sign`: 1 if the TF activates the gene, -1 if it represses it, or 0.
    """
    cells = anndata.read_h5ad(PERTURBATION_DIRECTORY / "papalexi_thp1.h5ad")
    values = np.log1p(cells.X.toarray() * 1e4 / cells.obs[["total_counts"]].to_numpy())
    perturbations, labels = cells.obs["perturbation"], []
    is_control = (perturbations == "control").to_numpy()
    for tf in cells.var_names.intersection(perturbations.unique()):
        z = ttest_ind(values[is_control], values[perturbations == tf], equal_var=False).statistic
        signs = np.where(abs(z) > MIN_ABSOLUTE_Z, np.sign(z), 0)
        labels.append(pd.DataFrame({"tf": tf, "gene": cells.var_names, "sign": signs}))
    return AnnData(csr_matrix(values[is_control], dtype=np.float32), cells.obs[is_control], cells.var), pd.concat(
        labels
    )


def load_norman_labels(genes: pd.Index) -> pd.DataFrame:
    """Label as differential the largest effects of each activation on `genes`, after centring each gene's effects."""
    effects = pd.read_csv(PERTURBATION_DIRECTORY / "norman_k562_activation_effects.tsv.gz", sep="\t", index_col="gene")
    effects = effects.sub(effects.mean(axis=1), axis=0)[effects.index.isin(genes)]
    signs = np.sign(effects) * (effects.abs().rank(pct=True) > 1 - NORMAN_DIFFERENTIAL_FRACTION)
    return signs.melt(var_name="tf", value_name="sign", ignore_index=False).reset_index()


def load_replogle_labels() -> pd.DataFrame:
    labels = pd.read_csv(PERTURBATION_DIRECTORY / "replogle_knockdown_labels.tsv.gz", sep="\t")
    return labels.assign(sign=-labels["direction"]).query("cell_line == 'K562'")


def compute_auroc(scores: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    """Return the AUROC of each row of `scores`. Ties count half."""
    positive_count = is_positive.sum()
    return (rankdata(scores, axis=-1)[..., is_positive].mean(axis=-1) - (positive_count + 1) / 2) / (~is_positive).sum()


def draw_matched_genes(means: np.ndarray) -> np.ndarray:
    """Return DRAW_COUNT permutations of the genes, each within bins of the expression `means`."""
    bins, rng = bin_by_expression(means, BIN_COUNT), np.random.default_rng(0)
    draws = np.empty((DRAW_COUNT, len(means)), np.int64)
    for label in np.unique(bins):
        genes = np.flatnonzero(bins == label)
        draws[:, genes] = rng.permuted(np.tile(genes, (DRAW_COUNT, 1)), axis=1)
    return draws


def format_auroc(scores: np.ndarray, pairs: pd.DataFrame, is_positive: pd.Series, draws: np.ndarray) -> str:
    """Format the AUROC of the TFs x genes `scores` on `pairs`, and its mean and p-value over gene `draws`."""
    tfs, targets, mask = pairs["tf"].to_numpy(), pairs["gene"].to_numpy(), is_positive.to_numpy()
    auroc = compute_auroc(scores[tfs, targets], mask)
    controls = np.array([compute_auroc(scores[tfs, draw[targets]], mask) for draw in draws])
    return f"{auroc:.3f} ({controls.mean():.3f}) | {(1 + (controls >= auroc).sum()) / (1 + len(draws)):.3f}"


def iter_weights(benchmark: Benchmark, dataset: str, expression: Expression) -> Iterator[tuple[str, np.ndarray, bool]]:
    """Yield each ranking's label, its weights as TFs x genes with 0 for no edge, and whether they have signs."""

    def densify_weights(pairs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        dense = np.zeros(expression.r.shape, np.float32)
        dense.ravel()[pairs] = weights
        return dense

    for method in benchmark.methods:
        network = benchmark.infer_network(method, dataset, expression)
        yield f"`{method}`", densify_weights(network.pairs, network.weights), True
    yield "Control: `pearson`", expression.r, True
    controls = build_control_rankings(expression, benchmark.references[1], DEFAULTS)
    for name in ("prior_only", "degree"):
        yield f"Control: `{name}`", densify_weights(controls[name].pairs, rankdata(controls[name].scores)), False
    yield (
        "Control: the target's mean expression",
        np.broadcast_to(expression.statistics.mean, expression.r.shape),
        False,
    )


def format_studies(
    benchmark: Benchmark, dataset: str, expression: Expression, studies: dict[str, pd.DataFrame]
) -> Iterator[str]:
    """Yield a table for the labels of each of `studies`, with the networks of `expression`."""
    names, draws = pd.Index(expression.names), draw_matched_genes(expression.statistics.mean)
    rankings = list(iter_weights(benchmark, dataset, expression))
    for study, labels in studies.items():
        pairs = labels[labels["tf"] != labels["gene"]]
        pairs = pairs.assign(tf=names[expression.tfs].get_indexer(pairs["tf"]), gene=names.get_indexer(pairs["gene"]))
        pairs = pairs.query("tf >= 0 and gene >= 0")
        changed = pairs.query("sign != 0")
        rows = [
            [
                label,
                f"{np.count_nonzero(weights[pairs['tf'], pairs['gene']]):,}",
                format_auroc(np.abs(weights), pairs, pairs["sign"] != 0, draws),
                format_auroc(weights, changed, changed["sign"] > 0, draws) if is_signed else "|",
            ]
            for label, weights, is_signed in rankings
        ]
        title = f"{study}: {pairs['tf'].nunique()} TFs, {len(pairs):,} pairs, {len(changed):,} differential"
        yield format_table(title, ["Ranking", "Pairs listed", "Differential", "p", "Direction", "p"], rows)
    yield f"Inferred from {expression.n_cells:,} cells, {len(names):,} genes and {len(expression.tfs)} TFs.\n"


def main() -> None:
    benchmark = Benchmark.from_command_line(__doc__)
    cells, labels = load_papalexi()
    expression = benchmark.open_expression(cells, "replicate")
    print(*format_studies(benchmark, "thp1", expression, {"Papalexi, knock-outs": labels}), sep="\n")

    cells = log_normalise(anndata.read_h5ad(PERTURBATION_DIRECTORY / "k562_unperturbed.h5ad"))
    studies = {
        "Norman, activations": load_norman_labels(benchmark.select_genes(cells, cells.var_names, 0)),
        "Replogle, knock-downs": load_replogle_labels(),
    }
    labelled_genes = {gene for labels in studies.values() for column in ("tf", "gene") for gene in labels[column]}
    expression = benchmark.open_expression(
        cells[:, benchmark.select_genes(cells, labelled_genes, TF_COUNT)].copy(), "none"
    )
    print(*format_studies(benchmark, "k562", expression, studies), sep="\n")


if __name__ == "__main__":
    main()
