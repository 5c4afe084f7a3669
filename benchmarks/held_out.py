"""Each method's prediction of held-out cells on two sets, beside the controls. Prints Markdown.

    python benchmarks/held_out.py --work WORK

The references and the networks stay in the work directory, and later calls reuse them.
"""

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from compared_methods import Benchmark
from five_sets import EXPRESSION_DIRECTORY, format_table
from null_studies import log_normalise

import netmox
from netmox.evaluation.held_out import PREDICTOR_COUNTS

SAMPLE_KEYS = {"kang_8_donors": "donor", "pbmc3k": "none"}
TF_COUNTS = {"kang_8_donors": 100, "pbmc3k": 300}
VARIABLE_GENE_COUNT = 1500
CONTROLS = ("pearson", "prior_only", "degree", "random")


def split_cells(benchmark: Benchmark, dataset: str) -> tuple[AnnData, AnnData]:
    """Return log-normalised random halves of the samples of `dataset`, or of its cells. The first selects the genes."""
    import scanpy

    cells = log_normalise(anndata.read_h5ad(EXPRESSION_DIRECTORY / dataset / f"{dataset}.h5ad"))
    codes, samples = pd.factorize(cells.obs.get(SAMPLE_KEYS[dataset], cells.obs_names), sort=True)
    is_training = np.random.default_rng(0).permutation(len(samples))[codes] < len(samples) // 2
    training = cells[is_training, ~cells.var_names.str.match(r"MT-|RP[LS]\d")]
    training = training[:, benchmark.select_genes(training, training.var_names, 0)].copy()
    scanpy.pp.highly_variable_genes(training, n_top_genes=VARIABLE_GENE_COUNT)
    genes = benchmark.select_genes(training, training.var_names[training.var["highly_variable"]], TF_COUNTS[dataset])
    return training[:, genes].copy(), cells[~is_training, genes].copy()


def score_methods(benchmark: Benchmark, dataset: str) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Return the table of `netmox.evaluate` for each method on `dataset`, and a row with the sizes of its input."""
    (training, held_out), sample_key = split_cells(benchmark, dataset), SAMPLE_KEYS[dataset]
    expression, tables = benchmark.open_expression(training, sample_key), {}
    names, references = np.array(expression.names), benchmark.work_directory / "references"
    for method in benchmark.methods:
        network = benchmark.infer_network(method, dataset, expression)
        tfs, targets = expression.split_pairs(network.pairs)
        edges = pd.DataFrame(
            {"source": names[expression.tfs[tfs]], "target": names[targets], "weight": network.weights}
        )
        tables[method] = table = netmox.evaluate(
            edges, held_out=held_out, matrix=training, references=references, sample_key=sample_key, threads=1
        )
    sizes = training.n_obs, held_out.n_obs, training.n_vars, len(expression.tfs), table["genes"].iloc[0]
    return tables, [f"`{dataset}`", "cell" if sample_key == "none" else sample_key, *(f"{size:,}" for size in sizes)]


def format_r2(values: pd.Series) -> str:
    return " / ".join(f"{100 * value:.2f}" for value in values)


def main() -> None:
    benchmark = Benchmark.from_command_line(__doc__)
    results, sizes = zip(*(score_methods(benchmark, dataset) for dataset in SAMPLE_KEYS), strict=True)
    rows = []
    for method in benchmark.methods:
        tables = [by_method[method] for by_method in results]
        coverage = np.mean([table["genes_with_edges"] / table["genes"] for table in tables])
        rows.append([f"`{method}`", *(format_r2(table["r2"]) for table in tables), f"{coverage:.0%}"])
    rows += [[f"Control: `{name}`", *(format_r2(table[f"r2_{name}"]) for table in tables), ""] for name in CONTROLS]
    title = f"Held-out R², %, from {' / '.join(map(str, PREDICTOR_COUNTS))} TFs a gene"
    print(
        format_table(title, ["Ranking", *(f"`{name}`" for name in SAMPLE_KEYS), "Genes with an edge"], rows),
        format_table(
            "Inputs", ["Set", "Split by", "Training cells", "Held-out cells", "Genes", "TFs", "Genes scored"], sizes
        ),
        sep="\n",
    )


if __name__ == "__main__":
    main()
