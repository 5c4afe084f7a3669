"""The report's build time, size and load time, for results with the shape of a million cells'.

No table that the report reads has a row per cell. So a real run's tables are repeated, with noise, up to the numbers
of groups, cell types, regulons, edges and embedding bins of a large atlas.
"""

import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from aenetmox import VENV_BIN, WORK_DIRECTORY, build_benchmark_references
from browsers import LAPTOP_WIDTH, PROGRAMS, Page, start_driver
from five_sets import EXPRESSION_DIRECTORY
from measurement import measure_command

from netmox.io.tables import write_table

DATASET = "kang_8_donors"
TF_COPIES, GROUP_COPIES, TYPE_COPIES = 3, 30, 3
EDGE_COUNT, GRID_SIZE = 50_000, 48
TF_COLUMNS = ("source", "regulon", "regulator", "tf", "gene")


def main(work: Path = WORK_DIRECTORY, results: Path | None = None, threads: int = 2) -> None:
    """Measure the report of the enlarged `results`, by default those of a new run. The enlarged copy is reused."""
    enlarged = work / "report_enlarged"
    if not enlarged.exists():
        enlarge_results(results or run_dataset(work, threads), enlarged)
    usage, report = measure_command([VENV_BIN / "netmox", "report", enlarged]), enlarged / "report.html"
    print(f"Built with its figures in {usage.seconds:.1f} s and {usage.gigabytes:.1f} GB.")
    print(f"Its size is {report.stat().st_size / 1e6:.1f} MB.")
    for name in PROGRAMS:
        with start_driver(name, work) as driver:
            opening, regulator = measure_load_seconds(Page(driver, work), report)
        print(f"{name}: opened in {opening:.1f} s; a regulator's targets {regulator:.1f} s after a click.")


def run_dataset(work: Path, threads: int) -> Path:
    """Run the default methods on `DATASET`, and return the output directory."""
    cells, results = EXPRESSION_DIRECTORY / DATASET / f"{DATASET}.h5ad", work / "report_results"
    options = ["--references", build_benchmark_references(work), "--contrast", "condition:CTRL", "--threads", threads]
    measure_command([VENV_BIN / "netmox", "run", "--input", cells, "--outdir", results, *options])
    return results


def enlarge_results(results: Path, enlarged: Path) -> None:
    """Copy `results` to `enlarged`, with more TFs, groups, cell types and edges, and with a full grid of bins."""
    shutil.copytree(results, enlarged)
    rng, analysis = np.random.default_rng(0), enlarged / "analysis" / DATASET
    for path in sorted(enlarged.rglob("*.tsv")):
        table = pd.read_csv(path, sep="\t", keep_default_na=False, na_values=[""], low_memory=False)
        if path.parent.parent.name == DATASET or path.name == "network.tsv":
            table = repeat_rows(table, ["source"], TF_COPIES).sort_index(kind="stable")
            table = table.iloc[np.arange(EDGE_COUNT) * len(table) // EDGE_COUNT] if len(table) > 5000 else table
            if len(table) == EDGE_COUNT:
                table["target"] = rng.permutation(table["target"].to_numpy())
        else:
            table = repeat_labels(repeat_rows(table, [name for name in TF_COLUMNS if name in table], TF_COPIES))
        for name in table.select_dtypes(float):
            if (table[name].dropna() % 1).any() and name not in ("low", "high"):
                table[name] *= rng.uniform(0.95, 1, len(table))
        write_table(table, path)
    for directory in [*enlarged.glob("networks/*/*"), *analysis.glob("groups/*")]:
        for copy in range(1, GROUP_COPIES):
            directory.with_name(f"{directory.name}-{copy}").symlink_to(directory.name)
    networks = pd.read_csv(path := enlarged / "qc/networks.tsv", sep="\t")
    paths = [
        (enlarged / "networks" / DATASET / row.group / f"{row.method}.tsv").resolve() for row in networks.itertuples()
    ]
    counts = {path: path.read_bytes().count(b"\n") - 1 for path in set(paths)}
    write_table(networks.assign(edges=[counts[path] for path in paths]), path)

    regulons, bins = pd.read_csv(analysis / "regulons.tsv", sep="\t")["source"].unique(), np.arange(GRID_SIZE**2)
    rows, columns = np.divmod(bins, GRID_SIZE)
    grid = {"embedding": "X_umap", "bin": bins, "column": columns, "row": rows, "x": columns, "y": rows}
    write_table(
        pd.DataFrame(grid).assign(cells=434, cell_type=bins // 60, group="CTRL"), analysis / "embedding_bins.tsv"
    )
    scores = pd.DataFrame(rng.beta(2, 20, (len(regulons), len(bins))).round(4), pd.Index(regulons, name="regulon"))
    write_table(scores.reset_index(), analysis / "aucell_by_embedding.tsv")
    print(f"{len(networks)} networks with {sum(map(counts.__getitem__, paths)):,} edges, and {len(regulons)} regulons.")


def repeat_labels(table: pd.DataFrame) -> pd.DataFrame:
    """Repeat the rows of `table` that describe a group, a cell type or a comparison."""
    if "partition" in table:
        columns = {
            "cell_type": ("label", TYPE_COPIES),
            "group": ("label", GROUP_COPIES),
            "sample": ("group", GROUP_COPIES),
        }
        return pd.concat(
            repeat_rows(rows, [columns[name][0]], columns[name][1]) for name, rows in table.groupby("partition")
        )
    table = repeat_rows(table, [name for name in ("group", "condition", "level") if name in table], GROUP_COPIES)
    return repeat_rows(table, ["cell_type"] * ("cell_type" in table), TYPE_COPIES)


def repeat_rows(table: pd.DataFrame, columns: list[str], count: int) -> pd.DataFrame:
    """Stack `count` copies of `table`, which differ by a suffix in `columns`. With no `columns`, return `table`."""
    copies = (
        table.assign(**{name: table[name].astype(str) + f"-{copy}" for name in columns}) for copy in range(1, count)
    )
    return pd.concat([table, *copies]) if columns else table


def measure_load_seconds(page: Page, report: Path) -> tuple[float, float]:
    """Measure the seconds until the first figure of `report` is drawn, and from a click on a TF until its targets."""
    page.set_width(LAPTOP_WIDTH)
    start_time = time.perf_counter()
    page.driver.get(report.resolve().as_uri())
    page.find("#findings .plot[data-drawn]")
    opening_seconds, start_time = time.perf_counter() - start_time, time.perf_counter()
    page.click(".finding a[href*='regulator=']")
    page.find("dialog .targets td")
    return opening_seconds, time.perf_counter() - start_time


if __name__ == "__main__":
    typer.run(main)
