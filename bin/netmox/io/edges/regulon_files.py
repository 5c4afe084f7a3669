"""Regulons in pySCENIC's formats: the `pyscenic ctx` table, GMT and JSON."""

import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import pandas as pd

from netmox.io.files import open_text, read_json
from netmox.io.tables import read_gmt_lines, read_numbered_lines
from netmox.runtime.errors import InputError

# ('GENE', 1.5), or with NumPy 2, (np.str_('GENE'), np.float64(1.5)). The text is matched, never evaluated.
TARGET_TUPLE = re.compile(r"""(['"])(.+?)\1\)?, (?:np\.float\d+\()?([-+]?[\d.]+(?:e[-+]?\d+)?)\)""")
REGULON_SUFFIX = re.compile(r"(_extended|_direct)?(_[+-](/[+-])?)?([ _]?\(([+-]|\d+g)\))*$")
REPRESSING_SUFFIX = re.compile(r"\(-\)|_(direct|extended)_-")


def parse_regulon_tf(regulon: str) -> str:
    """Return SOX2 for a `regulon` named SOX2(+), SOX2_(+), SOX2_extended (35g) or SOX2_direct_+/+_(35g)."""
    return REGULON_SUFFIX.sub("", regulon, count=1) or regulon


def is_repressing_regulon(regulon: str) -> bool:
    return REPRESSING_SUFFIX.search(regulon) is not None


def read_regulon_file(path: Path) -> pd.DataFrame | None:
    """Read a GMT, JSON or ctx file as source (TF(-) if repressing) and target. Else return None.

    A ctx file adds importance, and the motif and nes of the edge's row.
    """
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".gmt":
        return _tabulate_regulons((name, fields[1:]) for name, fields in read_gmt_lines(path) if name[0] != "#")
    if suffix == ".json":
        return _tabulate_regulons(read_json_regulons(path).items())
    for line_number, line in islice(read_numbered_lines(path), 2):
        if match := re.search(r'([\t,;])"?TargetGenes\b', line):
            return _read_ctx_table(path, skip_rows=line_number - 1, delimiter=match[1])
    return None


def read_json_regulons(path: Path) -> dict[str, list[str]]:
    regulons = read_json(path)
    if not isinstance(regulons, dict) or not all(isinstance(genes, list) for genes in regulons.values()):
        raise InputError(f'{path} is not a JSON file of regulons, such as {{"SOX2(+)": ["NES", "PAX6"]}}.')
    return regulons


def _tabulate_regulons(regulons: Iterable[tuple[str, list[str]]]) -> pd.DataFrame:
    """Convert pairs of a regulon name and its target genes to a table with the columns source and target."""
    sources = ((parse_regulon_tf(name) + "(-)" * is_repressing_regulon(name), genes) for name, genes in regulons)
    edges = [(source, str(gene)) for source, genes in sources for gene in genes if gene]
    return pd.DataFrame(edges, columns=["source", "target"])


def _read_ctx_table(path: Path, skip_rows: int, delimiter: str) -> pd.DataFrame:
    """Return the edges of a `pyscenic ctx` table, which has one row per TF and enriched motif."""
    try:
        with open_text(path) as file:
            table = pd.read_csv(file, sep=delimiter, skiprows=skip_rows, dtype=str, keep_default_na=False)
        target_lists = table["TargetGenes"]
    except (ValueError, KeyError) as error:
        raise InputError(f"{path} is truncated or is not a `pyscenic ctx` table ({error}).") from None
    edges = []
    tfs, contexts = table["TF"] if "TF" in table else table.iloc[:, 0], table.get("Context", [""] * len(table))
    motifs = table["MotifID"] if "MotifID" in table else table.iloc[:, min(1, table.shape[1] - 1)]
    scores = pd.to_numeric(table.reindex(columns=["NES"])["NES"], errors="coerce").fillna(0)
    for tf, context, target_list, motif, nes in zip(tfs, contexts, target_lists, motifs, scores, strict=True):
        matches = TARGET_TUPLE.findall(target_list)
        if (matches and target_list.endswith("]")) or target_list == "[]":
            source = tf + "(-)" * ("repressing" in context)
            edges += [(source, gene, float(importance), motif, nes) for _, gene, importance in matches]
        elif target_list or tf not in ("TF", ""):  # The third header line names the index.
            raise InputError(f"{path}: TargetGenes of {tf} is not a list of (gene, importance) tuples.")
    return pd.DataFrame(edges, columns=["source", "target", "importance", "motif", "nes"])
