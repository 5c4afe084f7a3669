"""Matching of a `cells` table's rows to a sample's barcodes."""

import re

import numpy as np
import pandas as pd

from netmox.io.decisions import record_decision
from netmox.runtime.errors import InputError, format_names

SEQUENCE_PATTERN = re.compile(r"[ACGT]{8,}(?:[-_.+][ACGT]{6,})*")


def match_barcodes(barcodes: pd.Index, table_barcodes: pd.Index, table_name: str, sample_name: str) -> np.ndarray:
    """Return the index of each of `barcodes` in `table_barcodes`, or -1.

    Tools that merge samples mark each barcode with a prefix or suffix (AAAC-2, ctrl_AAAC-1). A sample's rows are
    those with the one affix that matches it, since another sample may have a few of the same sequences.
    """
    exact_indices = table_barcodes.get_indexer(barcodes)
    if (exact_indices >= 0).all():
        return exact_indices
    sample, table = split_affixes(barcodes), split_affixes(table_barcodes)
    counts = table["affix"][table["sequence"].isin(sample["sequence"])].value_counts()
    if sample["affix"].nunique() != 1 or not sample["sequence"].is_unique or counts.empty:
        return exact_indices
    row_counts = table["affix"].value_counts()[counts.index]
    # A few shared sequences are chance. An unfiltered matrix lists most sequences of every sample.
    affixes = counts.index[(counts > 0.5 * row_counts) | (counts > 0.2 * len(barcodes))]
    affixes = affixes[counts[affixes] > 0.05 * counts.max()]
    if len(affixes) > 1:
        raise InputError(
            f"{table_name} has barcodes of several forms ({format_names(affixes, 4)}) that all match the sample "
            f"{sample_name}. Add a column `sample` with the samplesheet's sample names."
        )
    if affixes.empty or affixes[0] == sample["affix"].iloc[0]:
        return exact_indices
    rows = np.flatnonzero(table["affix"] == affixes[0])
    indices = pd.Index(table["sequence"].iloc[rows]).get_indexer(sample["sequence"])
    record_decision(
        "cells",
        f"matched {(indices >= 0).sum():,} barcodes {sample['affix'].iloc[0]} of {sample_name} to {affixes[0]} in "
        f"{table_name}, where {(exact_indices >= 0).sum():,} match exactly",
    )
    return np.where(indices >= 0, rows[indices], -1)


def split_affixes(barcodes: pd.Index) -> pd.DataFrame:
    """Split AAAC-1 into the `sequence` AAAC and the `affix` <barcode>-1. Both are missing if there is no sequence."""
    matches = (SEQUENCE_PATTERN.search(barcode) for barcode in barcodes)
    parts = [(m[0], f"{m.string[: m.start()]}<barcode>{m.string[m.end() :]}") if m else (None, None) for m in matches]
    return pd.DataFrame(parts, columns=["sequence", "affix"], dtype=object)
