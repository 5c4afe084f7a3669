"""Lookup of the genome from which a reference directory's promoters were extracted. The directory has no copy."""

from contextlib import suppress
from pathlib import Path

from netmox.io.files import write_atomically
from netmox.priors.download.store import compute_cached_checksum
from netmox.priors.manifest import SourceRecord
from netmox.runtime.cache import get_cache_directory
from netmox.runtime.errors import InputError


def record_genome_location(path: Path) -> None:
    """Store `path` in the cache under its checksum. A manifest has no paths, so that equal builds have equal bytes."""
    with suppress(OSError, InputError), write_atomically(_get_record_path(compute_cached_checksum(path))) as partial:
        partial.write_text(str(path.resolve()), encoding="utf-8")


def find_genome(record: SourceRecord) -> Path | None:
    """Find the file that the manifest's `record` describes: among the downloads, or where it was at the build."""
    names = record["name"].removesuffix(".gz"), record["name"].removesuffix(".gz") + ".gz"
    paths = sorted(path for path in get_cache_directory().glob("downloads/*/*") if path.name in names)
    with suppress(OSError, ValueError):
        paths.append(Path(_get_record_path(record["sha256"]).read_text(encoding="utf-8")))
    for path in paths:
        with suppress(OSError):
            if path.stat().st_size == record["bytes"] and compute_cached_checksum(path) == record["sha256"]:
                return path
    return None


def _get_record_path(checksum: str) -> Path:
    return get_cache_directory() / "genomes" / checksum
