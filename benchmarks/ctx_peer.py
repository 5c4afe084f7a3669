"""Time pySCENIC's cisTarget on some modules. It runs on pySCENIC's Python, and imports nothing of netmox.

    python ctx_peer.py MODULES.yaml RANKINGS.feather ANNOTATIONS.tbl OUTPUT.csv

It prints the seconds that testing the modules took, without start-up or compilation. As in pySCENIC's Dask mode, each
module's rankings are read when it is tested.
"""

# mypy: disable-error-code="import-not-found"

import sys
import time
from functools import partial
from pathlib import Path

from ctxcore.rnkdb import FeatherRankingDatabase
from pyscenic.transform import module2features_auc1st_impl, modules2df
from pyscenic.utils import load_from_yaml, load_motif_annotations

if __name__ == "__main__":
    module_path, ranking_path, annotation_path, output_path = sys.argv[1:]
    modules, annotations = load_from_yaml(module_path), load_motif_annotations(annotation_path)
    database = FeatherRankingDatabase(ranking_path, Path(ranking_path).stem)
    test_module = partial(module2features_auc1st_impl, rank_threshold=5000)
    modules2df(database, modules[:1], annotations, module2features_func=test_module)
    start_time = time.perf_counter()
    table = modules2df(database, modules, annotations, module2features_func=test_module)
    print(time.perf_counter() - start_time)
    table.to_csv(output_path)
