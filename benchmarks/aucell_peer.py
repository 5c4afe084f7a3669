"""Run one AUCell task with one tool, under that tool's Python. Its call's time goes to the file `seconds`.

Usage: aucell_peer.py TASK INPUT REGULONS.json THREADS [OUTPUT.npy]
"""

import json
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

SEED = 0


def prepare_task(task: str, path: str, regulons: dict[str, list[str]], threads: int) -> Callable[[], Any]:
    """Import the tool and load what it cannot stream. Return its call, which gives cells x sorted regulons."""
    if task == "netmox":
        from netmox.core.aucell import AucellScorer
        from netmox.workflow.pyscenic.expression import open_pyscenic_matrix

        matrix = open_pyscenic_matrix(path)
        members = pd.Series(regulons, name="target").explode().rename_axis("source").reset_index()
        return lambda: AucellScorer(members, matrix.genes, seed=SEED).score_matrix(matrix, threads)
    if task == "rustscenic":
        cells, score = import_module("anndata").read_h5ad(path), import_module("rustscenic.aucell").score
        return lambda: score(cells, regulons)
    arrays = np.load(path)
    table = pd.DataFrame(arrays["values"], columns=arrays["columns"])
    if task == "pyscenic_binarize":
        binarize = import_module("pyscenic.binarization").binarize
        return lambda: binarize(table, seed=SEED, num_workers=threads)[0][table.columns]
    aucell, signature_class = import_module("pyscenic.aucell").aucell, import_module("ctxcore.genesig").GeneSignature
    signatures = [signature_class(name, genes) for name, genes in regulons.items()]
    return lambda: aucell(table, signatures, seed=SEED, num_workers=threads).loc[table.index, sorted(regulons)]


if __name__ == "__main__":
    task, path, regulons_path, threads, *outputs = sys.argv[1:]
    run_task = prepare_task(task, path, json.loads(Path(regulons_path).read_text()), int(threads))
    start_time = time.perf_counter()
    result = run_task()
    Path(regulons_path).with_name("seconds").write_text(str(time.perf_counter() - start_time))
    for output in outputs:
        np.save(output, np.asarray(result))
