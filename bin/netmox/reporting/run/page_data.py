"""The data from which the page's scripts draw the regulator views, the networks and the shortlist."""

from collections.abc import Mapping, Sequence
from typing import Any

from netmox.analysis.glossary import COLUMN_DESCRIPTIONS, STATUS_DESCRIPTIONS
from netmox.plotting.palette import get_method_color
from netmox.reporting.run.formatting import STATUS_LABELS
from netmox.reporting.run.network_tables import store_networks
from netmox.reporting.run.regulator_tables import store_regulator_tables
from netmox.reporting.run.view import DatasetView, RunView
from netmox.reporting.table_store import TableStore

MAX_DATA_BYTES = 7_500_000  # Over all datasets. With plotly and the page's text, the file stays under 15 MB.


def build_page_data(run: RunView, named_tfs: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Build `netmox.data`. Where the page cannot hold every TF's values, a dataset's `named_tfs` come first."""
    return {
        "methods": [{"name": name, "color": get_method_color(name)} for name in run.methods],
        "edgeLimit": run.edge_limit,
        "columnDescriptions": COLUMN_DESCRIPTIONS,
        "statusDescriptions": STATUS_DESCRIPTIONS,
        "statusLabels": STATUS_LABELS,
        "datasets": [_serialize_dataset(dataset, named_tfs[dataset.name]) for dataset in run.datasets],
    }


def _serialize_dataset(dataset: DatasetView, named_tfs: Sequence[str]) -> dict[str, Any]:
    """Convert `dataset` to JSON values. Its networks fill the byte budget that remains after the regulator tables."""
    store, groups = TableStore(), dataset.listed_groups
    partitions = store_regulator_tables(store, dataset, named_tfs)
    byte_count = MAX_DATA_BYTES // len(dataset.run.datasets) - len(store.serialize()["content"])
    networks = store_networks(store, dataset, named_tfs, byte_count)
    return {
        "name": dataset.name,
        "groupNoun": dataset.group_noun.capitalize(),
        "groups": [{"name": dataset.labels[row.group], "skipped": row.skipped} for row in groups.itertuples()],
        "regulators": sorted(dataset.regulators),
        "partitions": partitions,
        "networks": networks,
        "store": store.serialize(),
    }
