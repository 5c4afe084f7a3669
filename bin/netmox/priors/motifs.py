"""TF binding motifs, which a reference directory stores in JASPAR format."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from netmox.io.symbols import GeneSymbolResolver
from netmox.io.tables import read_numbered_lines
from netmox.priors.derived import MotifMatrices
from netmox.priors.motif_formats import detect_motif_format
from netmox.runtime.errors import InputError
from netmox.settings.priors import MotifSettings

MAX_MOTIF_LENGTH = 100
TF_SEPARATOR = ";"  # Between the TFs that share a motif. The TFs of a dimer are separated by "::".
# The TF in HOCOMOCO's AHR.H13CORE.0.P.B or AHR_HUMAN.H11MO.0.B, and in CIS-BP's (SOX2)_(Mus_musculus)_(DBD_1.00).
EMBEDDED_TF_NAME = re.compile(r"(.+?)(?:_HUMAN|_MOUSE)?\.H1\d[A-Z].*|\((.+?)\)_\(.*")
VARIANT_SUFFIX = re.compile(r"\(var\.\d+\)$")  # JASPAR 2020 and earlier name a second motif TFAP2A(var.2).


class Motif(NamedTuple):
    id: str
    name: str
    counts: np.ndarray  # Positions x (A, C, G, T).


def read_motifs(path: Path) -> list[Motif]:
    """Read a file in JASPAR, MEME, TRANSFAC, HOMER or CIS-BP format."""
    return parse_motifs([line for _, line in read_numbered_lines(path)], path)


def parse_motifs(lines: list[str], path: Path) -> list[Motif]:
    """Parse and validate `lines`, the text of `path`. A motif with no ID is named after the file."""
    format_name, parse_records = detect_motif_format(lines)
    try:
        records = list(parse_records(lines))
    except Exception as error:  # Biopython raises a bare Exception for rows of unequal length.
        raise InputError(f"{path} is truncated or not in {format_name} format ({error}).") from None
    if not records:
        raise InputError(f"{path} contains no motif, expected JASPAR, MEME, TRANSFAC, HOMER or CIS-BP format.")
    motifs = []
    for motif_id, name, counts in records:
        motif_id = motif_id or path.name.removesuffix(".gz").removesuffix(".txt")
        name = match[1] or match[2] if (match := EMBEDDED_TF_NAME.fullmatch(name or motif_id)) else name or motif_id
        motifs.append(Motif("_".join(motif_id.split()), "_".join(name.split()), counts))
    for motif_id, _, counts in motifs:
        if not (0 < len(counts) <= MAX_MOTIF_LENGTH and np.isfinite(counts).all() and (counts >= 0).all()):
            raise InputError(f"{path}: motif {motif_id} must have 1 to {MAX_MOTIF_LENGTH} positions, with counts >= 0.")
        if not counts.sum(axis=1).all():
            raise InputError(f"{path}: motif {motif_id} has a position whose counts are all 0.")
    return motifs


def write_motifs(motifs: list[Motif], path: Path) -> None:
    # Biopython's writer rounds to two decimals, which would change a matrix of probabilities.
    with path.open("w", encoding="utf-8") as text:
        for motif in motifs:
            text.write(f">{motif.id}\t{motif.name}\n")
            for base, row in zip("ACGT", motif.counts.T, strict=True):
                text.write(f"{base} [ {' '.join(f'{count:.17g}' for count in row)} ]\n")


def compute_weight_matrix(motif: Motif, settings: MotifSettings) -> np.ndarray:
    """Compute log2((probability + pseudocount) / background) for each position and base of `motif`."""
    probabilities = motif.counts / motif.counts.sum(axis=1, keepdims=True)
    return np.log2((probabilities + settings.motif_pseudocount) / settings.motif_background)


def match_motifs_to_tfs(
    motifs: list[Motif], resolver: GeneSymbolResolver, settings: MotifSettings
) -> dict[str, list[int]]:
    """Map the current symbol of each TF that has a motif to indices into `motifs`, following --motif-names."""
    tfs, is_exact = resolver.tfs or [], settings.motif_names == "exact"

    def normalise_name(name: str) -> str:
        if is_exact:
            return name
        name = VARIANT_SUFFIX.sub("", name)
        return resolver.aliases.get(name.upper(), name).upper()

    by_name = defaultdict(list)
    for index, motif in enumerate(motifs):
        for name in re.split(TF_SEPARATOR if is_exact else f"{TF_SEPARATOR}|::", motif.name):
            by_name[normalise_name(name)].append(index)
    names = zip(resolver.resolve_symbols(tfs), map(normalise_name, tfs), strict=True)
    return {symbol: by_name[name] for symbol, name in names if name in by_name}


def collect_tf_matrices(motifs: list[Motif], resolver: GeneSymbolResolver, settings: MotifSettings) -> MotifMatrices:
    """Return the base probabilities of those `motifs` that match a TF of `resolver`."""
    motifs_by_tf = match_motifs_to_tfs(motifs, resolver, settings)
    pairs = np.array([(tf, index) for tf, indices in enumerate(motifs_by_tf.values()) for index in indices], np.int32)
    pairs = np.unique(pairs.reshape(-1, 2), axis=0)
    matched, pairs[:, 1] = np.unique(pairs[:, 1], return_inverse=True)
    counts = np.vstack([np.empty((0, 4)), *(motifs[index].counts for index in matched)])
    return MotifMatrices(
        tfs=np.array(list(motifs_by_tf), dtype=str),
        motifs=np.array([motifs[index].id for index in matched], dtype=str),
        tf_motif_pairs=pairs,
        bounds=np.cumsum([0, *(len(motifs[index].counts) for index in matched)]),
        probabilities=counts / counts.sum(axis=1, keepdims=True),
    )
