"""Edge tables in the formats of other tools."""

import html
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from netmox.io.files import write_atomically
from netmox.io.tables import escape_formula

INVALID_XML_CHARACTER = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
FORMATTERS: dict[str, Callable] = {"boolean": lambda flag: str(flag).lower(), "double": "{:.6g}".format, "int": str}
GRAPHML_TYPES = {"b": "boolean", "i": "int", "u": "int", "f": "double"}


def write_gmt(edges: pd.DataFrame, path: Path, activation_suffix: str = "(+)") -> None:
    """Write a GMT set per TF and sign, by default named as by pySCENIC: STAT1(+). Targets keep the order of `edges`.

    The description has no space, since decoupler splits a line at any.
    """
    sets: dict[str, list[str]] = {}
    for source, target, weight in zip(edges["source"], edges["target"], edges["weight"], strict=True):
        sets.setdefault(source + ("(-)" if weight < 0 else activation_suffix), []).append(target)
    lines = ([name, f"targets:{len(sets[name])}", *sets[name]] for name in sorted(sets))
    rows = ("\t".join(escape_formula(INVALID_XML_CHARACTER.sub(" ", field)) for field in line) for line in lines)
    _write_text("".join(f"{row}\n" for row in rows), path)


def write_graphml(edges: pd.DataFrame, hubs: pd.Index, path: Path) -> None:
    """Write a directed graph for Cytoscape or Gephi. Columns other than source and target become edge attributes."""
    codes, genes = pd.factorize(pd.concat([edges["source"], edges["target"]]), sort=True)
    targets = edges["source"].value_counts().reindex(genes, fill_value=0).to_numpy()
    nodes = pd.DataFrame({"name": genes, "is_regulator": targets > 0, "is_hub": genes.isin(hubs), "targets": targets})
    node_keys, node_data = _format_attributes(nodes, "node")
    edge_keys, edge_data = _format_attributes(edges.drop(columns=["source", "target"]), "edge")
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        *node_keys,
        *edge_keys,
        '<graph edgedefault="directed">',
        *(f'<node id="n{node}">{data}</node>' for node, data in enumerate(node_data)),
        *(
            f'<edge source="n{source}" target="n{target}">{data}</edge>'
            for source, target, data in zip(codes[: len(edges)], codes[len(edges) :], edge_data, strict=True)
        ),
        "</graph>",
        "</graphml>\n",
    ]
    _write_text("\n".join(lines), path)


def _format_attributes(table: pd.DataFrame, element: str) -> tuple[list[str], list[str]]:
    """Return a <key> per column of `table`, for `element` "node" or "edge", and each row's nonempty <data>."""
    keys, rows = [], [""] * len(table)
    for index, (name, column) in enumerate(table.items()):
        key, graphml_type = f"{element[0]}{index}", GRAPHML_TYPES.get(column.dtype.kind, "string")
        keys.append(f'<key id="{key}" for="{element}" attr.name="{_escape_xml(name)}" attr.type="{graphml_type}"/>')
        format_value = FORMATTERS.get(graphml_type, _escape_xml)
        rows = [
            row if is_missing or value == "" else f'{row}<data key="{key}">{format_value(value)}</data>'
            for row, value, is_missing in zip(rows, column.tolist(), column.isna().tolist(), strict=True)
        ]
    return keys, rows


def _escape_xml(text: object) -> str:
    return html.escape(INVALID_XML_CHARACTER.sub(" ", str(text)))


def _write_text(text: str, path: Path) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="\n")
