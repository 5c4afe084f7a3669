"""GRNBoost2 by the arboreto package: the reference implementation for the method `grnboost2`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from netmox.core.expression import Expression
from netmox.core.network import Network, merge_networks
from netmox.methods.pyscenic.job_io import JOB_PREFIX, read_adjacencies, write_cells, write_job
from netmox.methods.pyscenic.launcher import run_job
from netmox.priors.derived import Priors
from netmox.settings.scenic import ArboretoSettings


def infer_network(
    expression: Expression, priors: Priors, settings: ArboretoSettings, targets: np.ndarray | None = None
) -> Network:
    """Run arboreto with its defaults and `settings.seed` on `targets`, or all genes. weight = sign(r) x importance."""
    with TemporaryDirectory(prefix=JOB_PREFIX) as directory:
        export_job(expression, priors, settings, Path(directory), targets)
        run_job(Path(directory), settings.scenic_python, expression.threads)
        return collect_network(expression, settings, Path(directory))


def export_job(
    expression: Expression,
    priors: Priors,
    settings: ArboretoSettings,
    directory: Path,
    targets: np.ndarray | None = None,
) -> None:
    """Write to `directory` the input with which run_scenic.py fits `targets`, or all usable genes."""
    targets = np.arange(len(expression.columns)) if targets is None else targets
    parameters = {"seed": settings.seed, "tfs": expression.tfs.tolist(), "targets": targets.tolist()}
    write_job("arboreto", expression, parameters, directory)
    write_cells(expression, directory)


def collect_network(expression: Expression, settings: ArboretoSettings, directory: Path) -> Network:
    """Merge the importance files that run_scenic.py wrote to `directory`, one per subset of the targets."""
    return merge_networks([read_adjacencies(expression, path) for path in sorted(directory.glob("importances*.npz"))])
