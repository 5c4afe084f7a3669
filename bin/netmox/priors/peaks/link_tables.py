"""The tables of --peak-gene-links: those of ABC, ENCODE-rE2G, scE2G, Cicero and Signac, and pairs of peak and gene."""

import logging
import math
import re
from collections.abc import Callable
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from netmox.io.edges.columns import INDEX_HEADER, P_VALUE_HEADER, RANK_HEADER, find_column
from netmox.io.symbols import ENSEMBL_ID, GeneSymbolResolver, find_symbol_indices
from netmox.io.tables import has_row_names, normalise_column_name, read_rows, unescape_formula
from netmox.priors.peaks import intervals
from netmox.priors.peaks.intervals import Peak, find_nearby_pairs, parse_peak, tabulate_peaks
from netmox.priors.peaks.start_sites import StartSites
from netmox.runtime.errors import InputError, format_names, format_suggestion

log = logging.getLogger(__name__)

PEAK_HEADERS = ("peakranges", "peak", "peak_id", "peak_name", "peaks", "region", "enhancer", "element")
GENE_HEADERS = (
    *("targetgene", "target_gene", "gene_symbol", "gene_short_name", "gene_name", "gene", "target", "symbol"),
    *("measuredgenesymbol", "gene_id"),
)
# In order of preference: the tables of ENCODE-rE2G and scE2G also have ABC's score, as one of their features.
SCORE_HEADERS = (
    *("e2g.score.qnorm", "e2g.score", "encode_re2g.score", "score", "abc.score", "abc_score", "powerlaw.score"),
    *("coaccess", "weight", "correlation"),
)
# The numeric columns that locate or number a link. FigR's `Peak` is an index.
POSITION_HEADER = re.compile(r".*(dist|tss|start|end$|width|length|strand|idx|_id$).*|chr.*|seqnames|peak")
MISSING_VALUES = ("", "NA", "NaN", "nan", ".")
MAX_ROW_COUNT = 20_000_000
PROMOTER_DISTANCE = 1000  # In Cicero's pairs, a peak this near a TSS stands for the gene.
FULL_WEIGHT_QUANTILE = 0.9  # Scores have any scale, so the best tenth of a table's links get the weight 1.


class _Layout(NamedTuple):
    """The indices of a table's columns. `peak` has one for a region name, or three."""

    peak: list[int]
    target: int  # A gene or, in Cicero's table, a second peak.
    is_peak_pair: bool = False
    score: int | None = None
    tss: int | None = None
    cell_type: int | None = None


def read_link_table(path: Path, score_column: str, sites: StartSites, resolver: GeneSymbolResolver) -> pd.DataFrame:
    """Return the intervals in `path` with `gene`, as `sites` spells it, and a `weight` of up to 1.

    A link with a score of at most 0, or to a gene that `sites` lacks, is dropped.
    """
    layout, table = _read_rows(path, score_column)
    if table.empty:
        raise InputError(f"--peak-gene-links {path} lists no link with a positive score.")
    if layout.is_peak_pair:
        links = _link_to_promoter_peaks(table, path, sites)
    else:
        codes, names = pd.factorize(table["target"])
        names = [match[1] if (match := ENSEMBL_ID.fullmatch(name)) else unescape_formula(name) for name in names]
        genes = sites.table["gene"].unique().tolist()
        by_name, by_alias = (find_symbol_indices(keys, genes) for keys in (names, resolver.resolve_symbols(names)))
        indices = np.where(by_name >= 0, by_name, by_alias)
        if (indices < 0).all():
            raise InputError(
                f"No gene of {path} ({format_names(names, 3)}) has a start site in {sites.label} "
                f"({format_names(genes, 3)})."
            )
        if (indices < 0).any():
            unknown = format_names(np.array(names)[indices < 0], 5)
            log.warning("%s: skipped the links of genes with no start site: %s", path, unknown)
        links = table.assign(gene=np.array(genes, dtype=object)[indices[codes]])[indices[codes] >= 0]
        _require_matching_start_sites(links.dropna(subset="tss").drop_duplicates("gene"), path, sites)
    weights = np.minimum(links["score"] / links["score"].quantile(FULL_WEIGHT_QUANTILE), 1)
    return links[[*intervals.PEAK_COLUMNS, "gene"]].assign(weight=weights).reset_index(drop=True)


def _read_rows(path: Path, score_column: str) -> tuple[_Layout, pd.DataFrame]:
    """Return the layout of `path`, and the intervals of its rows with `target`, a positive `score` and any `tss`."""
    rows = read_rows(path)
    head = list(islice(rows, 30))
    layout, header_count = _detect_layout([cells for _, cells in head], path, score_column)
    header = head[header_count - 1][1] if header_count else []
    offset = bool(header) and has_row_names(header, [cells for _, cells in head[header_count:]])
    parse_cached_peak: Callable[[tuple[str, ...]], Peak | None] = cache(parse_peak)
    peaks: list[Peak] = []
    values, cell_types = [], set()
    for number, cells in chain(head[header_count:], rows):
        if cells[0].startswith("#") or cells == header:
            continue
        try:
            cells += [""] * (len(header) + offset - len(cells))  # A spreadsheet omits empty fields at a row's end.
            peak = parse_cached_peak(tuple(cells[column + offset] for column in layout.peak))
            if not peak or peak[2] < peak[1]:
                raise ValueError("expected a peak with a chromosome, an integer start and a later end")
            target = cells[layout.target + offset]
            score = 1 if layout.score is None else _parse_number(cells[layout.score + offset])
            tss = math.nan if layout.tss is None else _parse_number(cells[layout.tss + offset])
        except (ValueError, IndexError) as error:
            problem = "it has too few columns" if isinstance(error, IndexError) else error
            raise InputError(
                f"{path}, line {number}: '{' '.join(cells[:4])[:80]}' is not a link ({problem})."
            ) from None
        if len(peaks) == MAX_ROW_COUNT:
            raise InputError(f"{path} has over {MAX_ROW_COUNT:,} links, which is the limit. Use a thresholded table.")
        if score > 0 and target:
            peaks.append(peak)
            values.append((target, score, tss))
            cell_types.add(None if layout.cell_type is None else cells[layout.cell_type + offset])
    if len(cell_types) > 1:
        names = format_names(sorted(map(str, cell_types)), 4)
        log.warning("%s has links of several cell types (%s). Each link gets its highest score", path, names)
    return layout, tabulate_peaks(peaks).join(pd.DataFrame(values, columns=["target", "score", "tss"]))


def _parse_number(text: str) -> float:
    """Parse a finite number, which may have a decimal comma. A missing value gives NaN."""
    if math.isinf(number := math.nan if text in MISSING_VALUES else float(text.replace(",", "."))):
        raise ValueError(f"expected a finite number, got {text}")
    return number


def _detect_layout(rows: list[list[str]], path: Path, score_column: str) -> tuple[_Layout, int]:
    """Return the layout of a table from its first `rows`, and the number of those rows up to and with any header."""
    for index, cells in enumerate(rows):
        keys = [normalise_column_name(cell) for cell in cells]
        coordinates = [column for column in intervals.find_coordinate_columns(cells) if column is not None]
        region, gene = find_column(keys, PEAK_HEADERS), find_column(keys, GENE_HEADERS)
        next_row = next(iter(rows[index + 1 :]), [])
        # In Signac's table, the coordinates span the link and `peak` is the peak. Elsewhere it may be an ID.
        has_region = region is not None and any(parse_peak([cell]) for cell in next_row[region : region + 2])
        if {"peak1", "peak2"} <= set(keys):
            layout = _Layout([keys.index("peak1")], keys.index("peak2"), is_peak_pair=True)
        elif gene is not None and region is not None and (has_region or len(coordinates) < 3):
            layout = _Layout([region], gene)
        elif gene is not None and len(coordinates) == 3:
            layout = _Layout(coordinates, gene)
        elif parse_peak(cells) and not cells[0].startswith("#"):
            if index and not rows[index - 1][0].startswith("#") and len(rows[index - 1]) >= len(cells):
                break  # The header is not understood.
            return _infer_headerless_layout(rows[index:], path, score_column), index
        else:
            continue
        layout = layout._replace(tss=find_column(keys, ["targetgenetss"]), cell_type=find_column(keys, ["celltype"]))
        data_rows = [row for row in rows[index + 1 :] if not row[0].startswith("#")]
        offset, named_columns = has_row_names(cells, data_rows), [*layout.peak, layout.target]
        numeric_columns = [
            column
            for column in range(len(cells))
            if column not in named_columns and _is_numeric_column(data_rows, column + offset)
        ]
        return layout._replace(score=_find_score_column(cells, numeric_columns, path, score_column)), index + 1
    raise InputError(
        f"{path} is not a table of peak-gene links. Expected the columns chr, start, end and TargetGene, or peak and "
        f"gene, or Cicero's Peak1, Peak2 and coaccess. Its first row is: {format_names(rows[0] if rows else [], 6)}."
    )


def _is_numeric_column(rows: list[list[str]], column: int) -> bool:
    """Check whether `column` of `rows` has a number, and otherwise only missing values."""
    try:
        return not np.isnan([_parse_number("".join(cells[column : column + 1])) for cells in rows]).all()
    except ValueError:
        return False


def _find_score_column(header: list[str], numeric_columns: list[int], path: Path, score_column: str) -> int | None:
    """Return the index in `header` of `score_column`, which may be 'none'.

    By default it is that of a tool's usual score, or else the only one of `numeric_columns` that can be a score.
    """
    keys, key = [normalise_column_name(name) for name in header], normalise_column_name(score_column)
    if key == "none":
        return None
    if key and key not in keys:
        raise InputError(f"{path} has no column '{score_column}'. {format_suggestion(score_column, header)}")
    if P_VALUE_HEADER.fullmatch(key) or RANK_HEADER.fullmatch(key):
        raise InputError(f"--link-column {score_column} is named like a p-value or rank, but higher must mean better.")
    if (column := find_column(keys, [key] if key else SCORE_HEADERS)) is None:
        patterns = INDEX_HEADER, POSITION_HEADER, P_VALUE_HEADER, RANK_HEADER
        candidates = [index for index in numeric_columns if not any(other.fullmatch(keys[index]) for other in patterns)]
        if len(candidates) > 1:
            names = format_names(header[index] for index in candidates)
            raise InputError(f"{path} has several numeric columns: {names}. Set --link-column to one, or to none.")
        column = next(iter(candidates), None)
    log.info("%s: %s", path, "the links have no score" if column is None else f"scoring links by {header[column]}")
    return column


def _infer_headerless_layout(rows: list[list[str]], path: Path, score_column: str) -> _Layout:
    """Return the layout of a table whose first `rows` have a peak, a gene or second peak, and any score."""
    cells = rows[0]
    if score_column and score_column.lower() != "none":
        raise InputError(f"--link-column is {score_column}, but {path} has no header.")
    width = 1 if intervals.REGION_NAME.fullmatch(cells[0]) else 3
    if not "".join(cells[width : width + 1]):
        raise InputError(f"{path} has peaks but no genes. Pass peaks alone to --open-chromatin.")
    has_score = len(cells) == width + 2 and bool(cells[-1])
    if len(cells) > width + 2:  # A BED file with no scores has 0 in their place.
        has_score = _is_numeric_column(rows, width + 1) and any(row[width + 1 :][:1] != ["0"] for row in rows)
    is_peak_pair = bool(parse_peak([cells[width]])) and width == 1
    return _Layout(list(range(width)), width, is_peak_pair, width + 1 if has_score and not score_column else None)


def _link_to_promoter_peaks(pairs: pd.DataFrame, path: Path, sites: StartSites) -> pd.DataFrame:
    """Link each peak of Cicero's `pairs` to the genes that have a TSS at its partner."""
    codes, names = pd.factorize(pairs["target"])
    if None in (partners := [parse_peak([name]) for name in names]):
        raise InputError(f"{path}: '{names[partners.index(None)]}' is not a peak, expected a name like chr1_100_600.")
    first, second = pairs[intervals.PEAK_COLUMNS], tabulate_peaks(list(filter(None, partners))).iloc[codes]
    tables = []
    for peaks, promoters in ((first, second), (second, first)):
        near = find_nearby_pairs(promoters, sites.table, PROMOTER_DISTANCE)
        genes, scores = sites.table["gene"].to_numpy()[near["second"]], pairs["score"].to_numpy()[near["first"]]
        tables.append(peaks.iloc[near["first"]].assign(gene=genes, score=scores))
    if (links := pd.concat(tables, ignore_index=True)).empty:
        raise InputError(f"No peak of {path} is within {PROMOTER_DISTANCE} bases of a start site of {sites.label}.")
    return links


def _require_matching_start_sites(links: pd.DataFrame, path: Path, sites: StartSites) -> None:
    """Raise InputError unless the `tss` of most genes in `links` is near one of theirs in `sites`."""
    pairs = links[["gene", "tss"]].merge(sites.table[["gene", "start"]])
    offsets = (pairs["tss"] - pairs["start"]).abs().groupby(pairs["gene"]).min()
    if len(offsets) >= 10 and (offsets <= 5000).mean() < 0.5:
        raise InputError(
            f"{path} is on another assembly than {sites.label}: TargetGeneTSS differs from the gene's start site by a "
            f"median of {offsets.median():,.0f} bases."
        )
