"""A user's motif collection: a file in any supported format or a CIS-BP archive, and the TFs of its motifs."""

import logging
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from netmox.io.edges.columns import find_column
from netmox.io.tables import has_row_names, normalise_column_name, read_rows
from netmox.priors.motifs import TF_SEPARATOR, Motif, parse_motifs, read_motifs
from netmox.runtime.errors import InputError, format_names

log = logging.getLogger(__name__)

MOTIF_HEADERS = ("motif_id", "motif", "matrix_id", "motif_name", "model", "pwm", "id", "name")
TF_HEADERS = (
    *("tf_name", "tf", "tfs", "tf_symbol", "transcription_factor", "gene_symbol", "symbol", "gene_name", "gene"),
    *("factor", "factor_name", "name"),
)
MISSING_NAMES = ("", ".", "-", "NA", "N/A", "None", "nan")
MAX_ARCHIVE_BYTES = 500_000_000  # Unpacked. CIS-BP's files for one species have about a tenth of that.


def read_motif_collection(path: Path, tf_table: Path | None, species: str) -> list[Motif]:
    """Read the motifs in `path`. One that `tf_table` lists is named after its TFs there, and others keep their name."""
    motifs = _read_cisbp_archive(path) if path.suffix.lower() == ".zip" else read_motifs(path)
    if tf_table:
        rows = [cells for _, cells in read_rows(tf_table) if any(cells[1:])]
        motifs = _assign_tfs(motifs, _parse_tf_table(rows, str(tf_table), species), str(tf_table))
    return motifs


def _parse_tf_table(rows: list[list[str]], label: str, species: str) -> dict[str, list[str]]:
    """Map each motif in `rows` to its TFs. Without a known header, `rows` must have two columns: motif and TF."""
    columns = None
    for index, cells in enumerate(rows[:10]):
        keys = [normalise_column_name(cell) for cell in cells]
        motif_column = find_column(keys, MOTIF_HEADERS)
        keys = ["" if column == motif_column else key for column, key in enumerate(keys)]
        tf_column = find_column(keys, (f"{normalise_column_name(species)}_symbol", *TF_HEADERS))
        if motif_column is not None and tf_column is not None:
            rows = rows[index + 1 :]
            columns = [column + has_row_names(cells, rows) for column in (motif_column, tf_column)]
            break
    if not columns and (not rows or any(any(cells[2:]) for cells in rows)):
        raise InputError(
            f"{label} must have two columns, motif and TF, or a header that names them, such as motif_id and tf. "
            f"Its first row is: {format_names(rows[0] if rows else [], 6)}."
        )
    tfs_by_motif: dict[str, list[str]] = defaultdict(list)
    for cells in rows:
        motif, names = ("".join(cells[column : column + 1]) for column in columns or (0, 1))
        tfs_by_motif[motif] += [name for name in re.split(r"[\s,;|]+", names) if name not in MISSING_NAMES]
    return {motif: tfs for motif, tfs in tfs_by_motif.items() if tfs}


def _assign_tfs(motifs: list[Motif], tfs_by_motif: Mapping[str, Iterable[str]], label: str) -> list[Motif]:
    """Name each of `motifs` after its TFs in `tfs_by_motif`, the table `label`, whose keys are IDs or names."""
    # A motif's ID has underscores for whitespace.
    names = {"_".join(key.split()): TF_SEPARATOR.join(dict.fromkeys(tfs)) for key, tfs in tfs_by_motif.items()}
    assigned = [names.get(motif.id) or names.get(motif.name) for motif in motifs]
    if not any(assigned):
        raise InputError(
            f"{label} lists none of the motifs. It has {format_names(tfs_by_motif, 3)}, and --motifs has "
            f"{format_names((motif.id for motif in motifs), 3)}."
        )
    log.info("%s names the TFs of %d of %d motifs", label, sum(map(bool, assigned)), len(motifs))
    return [motif._replace(name=name or motif.name) for motif, name in zip(motifs, assigned, strict=True)]


def _read_cisbp_archive(path: Path) -> list[Motif]:
    """Read the zip file of one species from CIS-BP: a file per motif under pwms*/, and TF_Information.txt."""
    lines, table = [], []
    try:
        with zipfile.ZipFile(path) as archive:
            members = {PurePosixPath(member.filename): member for member in archive.infolist()}
            matrices = [name for name in sorted(members) if name.match("pwms*/[!.]*.txt")]
            tables = [name for name in members if name.name == "TF_Information.txt"][:1]
            if (size := sum(members[name].file_size for name in matrices + tables)) > MAX_ARCHIVE_BYTES:
                raise InputError(f"{path} unpacks to {size:,} bytes, and the limit is {MAX_ARCHIVE_BYTES:,}.")
            for name in matrices:
                lines += [f"Motif\t{name.stem}", *archive.read(members[name]).decode(errors="replace").splitlines()]
            for name in tables:
                table = [line.split("\t") for line in archive.read(members[name]).decode(errors="replace").splitlines()]
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is truncated or is not a readable zip file ({error}).") from None
    if not lines:
        raise InputError(f"{path} has no pwms*/*.txt, as CIS-BP's archives do. Unpack it, and pass one motif file.")
    motifs, label = parse_motifs(lines, path), f"TF_Information.txt in {path}"
    return _assign_tfs(motifs, _parse_tf_table(table, label, ""), label) if table else motifs
