"""The expected regulators that each ranking has in its top 5 and top 10. Prints a Markdown table.

python benchmarks/regulators.py --work DIRECTORY [--references DIRECTORY] [--scenic-python PATH]

The expected regulators are model-labelled. SCENIC's rankings are cached in --work.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from designed_studies import compute_study_tables
from five_sets import DATA_DIRECTORY, EXPRESSION_DIRECTORY, REFERENCE_SOURCES, format_table, require_data

import netmox
from netmox.core.aucell import AucellScorer
from netmox.core.strata import enumerate_within_codes
from netmox.preprocessing.dataset import open_dataset
from netmox.regulons.aucell.rss import compute_label_rss
from netmox.settings.base import Options
from netmox.workflow.preflight import run_preflight
from netmox.workflow.sections import RUN_SECTIONS
from netmox.workflow.steps.infer import open_group, run_method
from netmox.workflow.steps.preprocess import preprocess_dataset

TUNING, CONFIRMATION = ("kang_8_donors", "ipsc_cardiomyocyte"), ("pbmc_multiome", "paul_myeloid", "hsmm")
SCENIC_CELLS_PER_LABEL = 80


def read_cells(name: str) -> anndata.AnnData:
    """Read the dataset `name` with human gene symbols."""
    cells = anndata.read_h5ad(EXPRESSION_DIRECTORY / name / f"{'rna' if name == 'pbmc_multiome' else name}.h5ad")
    if name != "paul_myeloid":
        return cells
    directory = DATA_DIRECTORY / "references" / "genes"
    mgi, pairs = (pd.read_csv(directory / f"{stem}.tsv.gz", sep="\t") for stem in ("mgi", "human_mouse_orthologues"))
    synonyms = mgi.assign(name=mgi["synonyms"].str.split("|")).explode("name")
    pairs = pairs.sort_values("confidence", ascending=False, kind="stable")[["mouse_symbol", "human_symbol"]].dropna()
    former = synonyms[~synonyms["name"].isin(mgi["symbol"])].merge(pairs, left_on="symbol", right_on="mouse_symbol")
    names = pd.concat([pairs.assign(name=pairs["mouse_symbol"]), former]).drop_duplicates("name").set_index("name")
    symbols = names["human_symbol"].reindex(cells.var_names.str.partition(";").get_level_values(0))
    is_kept = (symbols.notna() & ~symbols.duplicated()).to_numpy()
    genes = pd.DataFrame(index=pd.Index(symbols[is_kept].to_numpy(), dtype=object))
    return anndata.AnnData(cells.X[:, is_kept], obs=cells.obs, var=genes)


def compute_rankings(cells: anndata.AnnData, column: str, references: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield netmox's rankings of the labels in `column`, each with the columns `label`, `regulator` and `score`."""
    partition, options = ("cell_type", {}) if column == "cell_type" else ("group", {"timepoint_key": column})
    tables = compute_study_tables(cells, references, **options)
    table = tables["regulators"][tables["regulators"]["partition"] == partition]
    yield "`regulators.tsv`", table
    yield "The TF's mean z-score", table.assign(score=table["expression_z"])
    columns = {partition: "label", "regulon": "regulator", "z": "score"}
    yield "Regulon activity", tables[f"activity_by_{partition}"].rename(columns=columns)


def rank_by_scenic(
    cells: anndata.AnnData, column: str, references: Path, python: str | None, directory: Path
) -> pd.DataFrame:
    """Run the method `scenic` on a sample of each label in `column`, and return the RSS of its AUCell scores.

    With `python`, the pySCENIC package of that interpreter finds the regulons.
    """
    if not (path := directory / "rss.csv").exists():
        directory.mkdir(parents=True, exist_ok=True)
        order = np.random.default_rng(0).permutation(cells.n_obs)
        is_drawn = enumerate_within_codes(pd.factorize(cells.obs[column])[0][order]) < SCENIC_CELLS_PER_LABEL
        cells = cells[np.sort(order[is_drawn])].copy()
        cells.write_h5ad(directory / "cells.h5ad")
        values = {"methods": "scenic", "no_cell_qc": True, "sample_key": "none"}
        peer_values = {"scenic_implementation": "pyscenic", "scenic_python": python, "scenic_realign_motifs": False}
        options = Options(values | peer_values if python else values, RUN_SECTIONS)
        preflight = run_preflight(directory / "cells.h5ad", references, options, 1)
        resolver, groups = preflight.context.vocabulary, directory / "groups"
        dataset = open_dataset(preflight.datasets["cells"], resolver, options)
        preprocess_dataset(dataset, resolver, options, groups_directory=groups, output_directory=directory, threads=1)
        expression = open_group(groups / "all", options, 1, "cpu")
        edges = run_method("scenic", expression, preflight.context.priors, options).tables["regulons"]
        # pySCENIC's regulons have unsigned weights, and include their TF.
        members = pd.concat(
            [edges.assign(weight=edges["weight"].abs()), edges.assign(target=edges["source"], weight=1)]
        )
        scorer = AucellScorer(members, expression.group.genes.names)
        rss = compute_label_rss(scorer.score_matrix(expression.group.matrix), scorer.names, cells.obs[column])
        rss.stack().rename_axis(["label", "regulator"]).rename("score").to_csv(path)
    return pd.read_csv(path)


def count_hits(ranking: pd.DataFrame, expected: pd.DataFrame) -> np.ndarray:
    """Count the `expected` pairs of label and regulator in the top 5 and the top 10 of `ranking`."""
    ranks = ranking.groupby("label")["score"].rank(method="first", ascending=False)
    hits = ranking.assign(rank=ranks, label=ranking["label"].astype(str)).merge(expected, on=["label", "regulator"])
    return np.array([(hits["rank"] <= k).sum() for k in (5, 10)])


def read_expected_regulators() -> pd.DataFrame:
    """Return a row per dataset, label and expected regulator."""
    table = pd.read_csv(EXPRESSION_DIRECTORY / "expected_regulators.tsv", sep="\t", dtype=str)
    return table.assign(regulator=table.pop("regulators").str.split()).explode("regulator")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--references", type=Path)
    parser.add_argument("--scenic-python", help="the Python that has pySCENIC; if unset, netmox's cisTarget is used")
    arguments = parser.parse_args()
    require_data()
    references = arguments.references or netmox.references(
        arguments.work / "references", no_download=True, **REFERENCE_SOURCES
    )
    all_expected, hits = read_expected_regulators(), {}
    for name in (*TUNING, *CONFIRMATION):
        cells, expected = read_cells(name), all_expected[all_expected["dataset"] == name]
        column = expected["column"].iloc[0]
        rankings = dict(compute_rankings(cells, column, references))
        directory = arguments.work / name
        rankings["SCENIC with RSS"] = rank_by_scenic(cells, column, references, arguments.scenic_python, directory)
        hits[name] = np.array([count_hits(ranking, expected) for ranking in rankings.values()])
    subsets = {f"`{name}`": [name] for name in hits} | {"Tuning": TUNING, "Confirmation": CONFIRMATION, "All": [*hits]}
    rows = [
        [title, str(all_expected["dataset"].isin(names).sum())]
        + [f"{top_5} / {top_10}" for top_5, top_10 in np.sum([hits[name] for name in names], axis=0)]
        for title, names in subsets.items()
    ]
    print(format_table("Expected regulators in the top 5 / top 10", ["Datasets", "Expected", *rankings], rows))


if __name__ == "__main__":
    main()
