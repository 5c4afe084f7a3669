"""The method `scenic` with modules and cisTarget by the pySCENIC package, as the AENetMoX paper ran it."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from netmox.core.expression import Expression
from netmox.core.network import Network
from netmox.io.files import read_json
from netmox.io.signatures.signature import Signature
from netmox.io.symbols import find_symbol_indices
from netmox.methods.pyscenic.job_io import JOB_PREFIX, read_adjacencies, write_job
from netmox.methods.pyscenic.launcher import run_job
from netmox.methods.scenic.cistarget import ModuleCounts
from netmox.methods.scenic.network import build_regulon_network
from netmox.methods.scenic.scenic import (
    check_settings,
    convert_to_adjacencies,
    infer_base_network,
    require_cistarget,
    tabulate_annotations,
)
from netmox.priors.derived import Cistarget, Priors
from netmox.settings.scenic import ScenicSettings


def infer_network(
    expression: Expression, priors: Priors, settings: ScenicSettings, base: Network | None = None
) -> Network:
    """Prune `base`, by default the network of `settings.scenic_adjacencies`, to regulons. Edges keep their weights."""
    with TemporaryDirectory(prefix=JOB_PREFIX) as directory:
        export_job(expression, priors, settings, Path(directory), base)
        run_job(Path(directory), settings.scenic_python, expression.threads)
        return collect_network(expression, settings, Path(directory))


def export_job(
    expression: Expression, priors: Priors, settings: ScenicSettings, directory: Path, base: Network | None = None
) -> None:
    """Write run_scenic.py's input to `directory`: the network `base` and the cisTarget databases."""
    check_settings(priors, settings)
    cistarget, base = require_cistarget(priors), base or infer_base_network(expression, settings)
    parameters = {name.removeprefix("scenic_"): getattr(settings, name) for name in settings.get_declared_fields()}
    write_job("scenic", expression, parameters | {"databases": cistarget.databases.tolist()}, directory)
    tfs, targets, importances, signs = convert_to_adjacencies(base, expression, settings)
    np.savez(directory / "adjacencies.npz", tf=tfs, target=targets, importance=importances, regulation=signs)
    _export_rankings(expression, cistarget, settings.scenic_rank_threshold, directory)
    annotations = tabulate_annotations(cistarget, expression)
    np.savez(
        directory / "annotations.npz",
        **{name: annotations[name].to_numpy(object).astype(str) for name in ("tf", "motif")},
        **{name: annotations[name].to_numpy() for name in ("qvalue", "identity")},
    )


def collect_network(expression: Expression, settings: ScenicSettings, directory: Path) -> Network:
    """Read the regulons that run_scenic.py wrote to `directory`."""
    output, base = read_json(directory / "regulons.json"), read_adjacencies(expression, directory / "adjacencies.npz")
    regulons = [Signature(**fields) for fields in output["regulons"]]
    return build_regulon_network(regulons, ModuleCounts(**output["module_counts"]), base, expression, settings)


def _export_rankings(expression: Expression, cistarget: Cistarget, rank_threshold: int, directory: Path) -> None:
    """Write each database's ranks of the usable genes to `directory`, capped at `rank_threshold` as pySCENIC reads."""
    indices = find_symbol_indices(expression.symbols, cistarget.genes.tolist())
    for database, gene_count in enumerate(cistarget.gene_counts.tolist()):
        genes = np.flatnonzero((indices >= 0) & cistarget.is_ranked[database, indices])
        motifs, max_rank = np.flatnonzero(cistarget.database_of_motif == database), min(rank_threshold, gene_count - 1)
        ranks = np.empty((len(motifs), len(genes)), np.int16)
        for row, motif in enumerate(motifs):
            rank_of_gene = np.full(len(cistarget.genes), max_rank, np.int16)
            rank_of_gene[cistarget.best_genes[motif, :max_rank]] = np.arange(max_rank)
            ranks[row] = rank_of_gene[indices[genes]]
        np.savez(
            directory / f"rankings{database}.npz",
            genes=genes,
            motifs=cistarget.motifs[motifs],
            ranks=np.ascontiguousarray(ranks.T),
            total_genes=gene_count,
            rank_threshold=max_rank,
        )
