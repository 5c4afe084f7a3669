"""Peak coordinates in text files, and their tables: the columns chromosome (normalised), start (0-based) and end."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from netmox.io.edges.columns import find_column
from netmox.io.limits import LIMITS
from netmox.io.tables import normalise_column_name, read_rows
from netmox.priors.annotation import normalise_chromosome_name
from netmox.priors.text_files import COMMENT_PREFIXES
from netmox.runtime.errors import InputError

# As Cell Ranger, Signac and Cicero name a peak, or as R rewrites that name. NC_000001.11 is a chromosome.
REGION_NAME = re.compile(r"(.+)[:_-](\d+)[:_-](\d+)|(chr.+)\.(\d+)\.(\d+)")
COORDINATE = re.compile(r"\d{1,12}(\.0+)?|\d(\.\d+)?[eE]\+?(0?\d|1[01])")  # R writes 100000 as 1e+05.
CHROMOSOME_HEADERS = ("chrom", "chr", "chromosome", "seqnames")
START_HEADERS, END_HEADERS = ("start", "chromstart", "chrom_start"), ("end", "chromend", "chrom_end", "stop")
PEAK_COLUMNS = ["chromosome", "start", "end"]
MAX_TITLE_ROWS = 10

type Peak = tuple[str, int, int]


def read_peaks(path: Path) -> pd.DataFrame:
    """Read the peaks of BED, narrowPeak, a table with a header, or names like chr1:10-20."""
    peaks: list[Peak] = []
    header: list[str] = []
    columns, titles = [0, 1, 2], []
    for number, cells in read_rows(path):
        has_row_name = len(cells) == len(header) + 1 > 1  # R writes no header cell above its row names.
        peak = parse_peak([cells[column + has_row_name] for column in columns if column + has_row_name < len(cells)])
        if not peak and not header and cells[0].isdecimal():
            peak = parse_peak(cells[1:2])  # A numbered list of names, as R and pandas write it.
        if peak and not cells[0].startswith("#"):
            if peak[2] < peak[1]:
                raise InputError(f"{path}, line {number}: the peak ends at {peak[2]}, before its start {peak[1]}.")
            if len(peaks) == LIMITS["features"]:
                raise InputError(f"{path} has over {len(peaks):,} peaks, which is the limit. Is it a fragments file?")
            peaks.append(peak)
        elif not peaks and (first := (named_columns := find_coordinate_columns(cells))[0]) is not None:
            columns = [first + index if column is None else column for index, column in enumerate(named_columns)]
            header = cells
        elif not cells[0].startswith(COMMENT_PREFIXES) and cells != header:
            titles.append(f"line {number}: '{' '.join(cells[:3])[:60]}'")
            # A row with a coordinate is a malformed peak, not a title.
            if peaks or len(titles) > MAX_TITLE_ROWS or any(re.fullmatch(r"\d[\d\s.,]*", cell) for cell in cells[1:]):
                row = titles[0 if len(titles) > MAX_TITLE_ROWS else -1]
                raise InputError(f"{path}, {row} is not a peak, expected a chromosome and an integer start and end.")
    if not peaks:
        raise InputError(f"{path} contains no peak, expected rows with a chromosome, a start and an end.")
    return tabulate_peaks(peaks)


def find_coordinate_columns(header: Sequence[str]) -> list[int | None]:
    """Return the indices in `header` of the chromosome, the start and the end, each None if it is not named."""
    keys = [normalise_column_name(name) for name in header]
    return [find_column(keys, names) for names in (CHROMOSOME_HEADERS, START_HEADERS, END_HEADERS)]


def parse_peak(cells: Sequence[str]) -> Peak | None:
    """Parse (chromosome, start, end) from the first three `cells` or from a region name. Return None on failure."""
    if cells and (match := REGION_NAME.fullmatch(cells[0])):
        cells = list(filter(None, match.groups()))
    if len(cells) < 3 or not (cells[0] and COORDINATE.fullmatch(cells[1]) and COORDINATE.fullmatch(cells[2])):
        return None
    return cells[0], int(float(cells[1])), int(float(cells[2]))


def tabulate_peaks(peaks: Sequence[Peak]) -> pd.DataFrame:
    """Return `peaks` as a table, with normalised chromosome names."""
    table = pd.DataFrame(peaks, columns=PEAK_COLUMNS).astype({"chromosome": str, "start": np.int64, "end": np.int64})
    return table.assign(chromosome=normalise_chromosome_names(table["chromosome"]))


def normalise_chromosome_names(names: pd.Series) -> pd.Series:
    return names.map({name: normalise_chromosome_name(name) for name in names.unique()}).astype(str)


def format_peak(peak: pd.Series) -> str:
    return f"{peak['chromosome']}:{peak['start']}-{peak['end']}"


def find_nearby_pairs(first: pd.DataFrame, second: pd.DataFrame, max_distance: int) -> pd.DataFrame:
    """Pair the rows of two interval tables whose nearest bases are at most `max_distance` apart, 0 if they overlap.

    The result has the row positions `first` and `second`, and `distance`. The intervals of `second` should be short.
    """
    pairs = [np.empty((3, 0), np.int64)]
    (first_starts, first_ends), (starts, ends) = (table[["start", "end"]].to_numpy().T for table in (first, second))
    candidates = second.groupby("chromosome").indices
    for chromosome, rows in first.groupby("chromosome").indices.items():
        if (others := candidates.get(chromosome)) is None:
            continue
        others = others[np.argsort(starts[others], kind="stable")]
        lows = np.searchsorted(np.maximum.accumulate(ends[others]), first_starts[rows] - max_distance, "right")
        counts = np.maximum(np.searchsorted(starts[others], first_ends[rows] + max_distance) - lows, 0)
        rows, others = (
            rows.repeat(counts),
            others[np.arange(counts.sum()) + (lows - counts.cumsum() + counts).repeat(counts)],
        )
        gaps = np.maximum(starts[others] - first_ends[rows], first_starts[rows] - ends[others])
        pairs.append(np.array([rows, others, np.maximum(gaps + 1, 0)])[:, gaps < max_distance])
    return pd.DataFrame(np.hstack(pairs).T, columns=["first", "second", "distance"])
