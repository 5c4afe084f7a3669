"""Parsers of motif files: JASPAR, MEME, TRANSFAC, HOMER and CIS-BP. The format is detected from the content."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise, takewhile
from typing import Any

import numpy as np
from Bio.motifs import jaspar, pfm, transfac

# The ID, the name ('' if the file has none), and positions x (A, C, G, T).
type MotifRecord = tuple[str, str, np.ndarray]
type MotifParser = Callable[[list[str]], Iterator[MotifRecord]]

NUMERIC_ROW = re.compile(r"\s*[\d.][\d\s.eE+-]*")
CISBP_MATRIX_HEADER = re.compile(r"Pos\s+A\s+C\s+G\s+T\s*")


def detect_motif_format(lines: list[str]) -> tuple[str, MotifParser]:
    """Return the name of the format of `lines`, and its parser. JASPAR is the default."""
    if any(line.startswith(("MEME version", "MOTIF")) for line in lines):
        return "MEME", _parse_meme
    if any(re.match(r"P[O0]\s", line) for line in lines):
        return "TRANSFAC", _parse_transfac
    if any(map(CISBP_MATRIX_HEADER.fullmatch, lines)):
        return "CIS-BP", _parse_cisbp
    # JASPAR has four rows per motif, and HOMER four columns. Only HOMER's header has a third field, the threshold.
    blocks = _split_blocks(lines, ">")
    has_four_columns = all(NUMERIC_ROW.fullmatch(row) and len(row.split()) == 4 for rows in blocks for row in rows[1:])
    if has_four_columns and any(len(rows) not in (1, 5) or len(rows[0].split("\t")) > 2 for rows in blocks):
        return "HOMER", _parse_homer
    return "JASPAR", _parse_jaspar


def _split_blocks(lines: list[str], header_pattern: str) -> list[list[str]]:
    """Split the nonblank `lines` before each one that starts with `header_pattern`, dropping any before the first."""
    lines = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
    starts = [index for index, line in enumerate(lines) if re.match(header_pattern, line)]
    return [lines[start:stop] for start, stop in pairwise([*starts, len(lines)])]


def _stack_counts(record: Any) -> np.ndarray:
    """Convert the counts of a Biopython motif to positions x (A, C, G, T)."""
    return np.array([record.counts[base] for base in "ACGT"]).T


def _parse_jaspar(lines: list[str]) -> Iterator[MotifRecord]:
    name_count = sum(line.lstrip().startswith(">") for line in lines)
    records = jaspar.read(lines, "jaspar") if name_count else []
    if len(records) != name_count or not all(record.name for record in records):
        raise ValueError(f"{name_count} names, {len(records)} matrices")
    for record in records:  # Without a name, Biopython repeats the ID.
        yield record.matrix_id, record.name * (record.name != record.matrix_id), _stack_counts(record)


def _parse_meme(lines: list[str]) -> Iterator[MotifRecord]:
    """Parse MEME's text. Biopython drops the TF's name, and rounds probabilities to 1 / nsites, by default 0.05."""
    alphabet = next((match[1] for line in lines if (match := re.match(r"ALPHABET\s*=\s*(\S+)", line))), "ACGT")
    if alphabet != "ACGT":
        raise ValueError(f"its alphabet is {alphabet}, expected ACGT")
    for header, *rows in _split_blocks(lines, r"MOTIF\s"):
        _, motif_id, *names = header.split()
        start = next((index for index, row in enumerate(rows) if row.startswith("letter-probability matrix")), None)
        if start is None:
            raise ValueError(f"motif {motif_id} has no letter-probability matrix")
        matrix = [row.split() for row in takewhile(NUMERIC_ROW.fullmatch, rows[start + 1 :])]
        if (width := re.search(r"\bw=\s*(\d+)", rows[start])) and int(width[1]) != len(matrix):
            raise ValueError(f"motif {motif_id} has {len(matrix)} rows, expected w= {width[1]}")
        if any(len(row) != 4 for row in matrix):
            raise ValueError(f"motif {motif_id} has a row without exactly 4 probabilities")
        yield motif_id, "".join(names[:1]), np.array(matrix, float).reshape(-1, 4)


def _parse_transfac(lines: list[str]) -> Iterator[MotifRecord]:
    # RSAT names the bases in lower case. The reference lines, which Biopython validates, are not needed.
    lines = [line.upper() if re.match(r"P[O0]\s", line) else line for line in lines if line.strip()]
    records = transfac.read(iter([line for line in lines if not re.match(r"R[NXATL]\s", line)]), strict=False)
    if len(records) != (matrix_count := sum(line.startswith(("P0", "PO")) for line in lines)):
        raise ValueError(f"{matrix_count} matrices, {len(records)} of them closed by //")
    for number, record in enumerate(records, 1):
        motif_id = record.get("AC") or record.get("ID") or record.get("NA") or f"matrix{number}"
        yield motif_id, record.get("NA") or record.get("ID", ""), _stack_counts(record)


def _parse_four_columns(motif_id: str, rows: list[str], column_count: int) -> np.ndarray:
    """Parse `rows` of four values, which follow the position if `column_count` is 5."""
    if not rows or any(len(row.split()) != column_count for row in rows):  # Biopython would skip such a row.
        raise ValueError(f"motif {motif_id} must have rows of {column_count} numbers")
    return _stack_counts(pfm.read(rows, "pfm-four-columns")[0])


def _parse_homer(lines: list[str]) -> Iterator[MotifRecord]:
    """Parse records with headers such as `>TGACTCA  AP-1(bZIP)/ThioMac-ChIP-Seq/Homer  6.05`."""
    for header, *rows in _split_blocks(lines, ">"):
        fields = header[1:].split("\t" if "\t" in header else None)
        motif_id = "".join(fields[:2][-1:]).strip()
        name = re.split(r"[(/]", motif_id.rpartition("BestGuess:")[2])[0]
        yield motif_id, re.sub(":+", "::", name), _parse_four_columns(motif_id, rows, 4)


def _parse_cisbp(lines: list[str]) -> Iterator[MotifRecord]:
    """Parse matrices that each follow optional lines such as `TF Name  SOX2` and `Motif  M05841_2.00`."""
    fields: dict[str, str] = {}
    for index, line in enumerate(lines):
        if match := re.fullmatch(r"(TF Name|Motif|Gene)\s+(\S+)\s*", line):
            fields[match[1]] = match[2]
        elif CISBP_MATRIX_HEADER.fullmatch(line):
            rows = list(takewhile(NUMERIC_ROW.fullmatch, lines[index + 1 : index + 1000]))
            motif_id = fields.get("Motif") or fields.get("Gene", "")
            if rows:  # CIS-BP leaves out the matrices that it may not redistribute.
                yield motif_id, fields.get("TF Name", ""), _parse_four_columns(motif_id, rows, 5)
            fields = {}
