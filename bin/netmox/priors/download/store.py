"""The download cache. A file gets its final name only when it is complete, and one process at a time downloads it."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

from filelock import FileLock, Timeout

from netmox.io.files import compute_sha256, write_atomically
from netmox.priors.download.catalog import DownloadError, Source
from netmox.priors.text_files import GZIP_MAGIC
from netmox.runtime.cache import get_cache_directory
from netmox.runtime.errors import InputError, strip_credentials
from netmox.settings.sources import SourceSettings

log = logging.getLogger(__name__)

MAX_EVICTED_BYTES = 200_000_000  # Downloading a larger file again would take long and most likely give the same bytes.
MIN_CACHED_CHECKSUM_BYTES = 20_000_000


def compute_cache_key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@contextmanager
def lock_cache_entry(path: Path, activity: str) -> Iterator[None]:
    """Hold the file lock `path`. If another process has it, log that it is doing `activity`, and wait."""
    lock = FileLock(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another netmox run, which is %s", activity)
        lock.acquire()
    except OSError as error:
        problem = f"Cannot write to the cache directory {get_cache_directory()} ({error.strerror})"
        raise InputError(f"{problem}. Set NETMOX_CACHE_DIR to a writable directory.") from None
    try:
        yield
    finally:
        lock.release()


def find_cached_download(source: Source) -> Path | None:
    """Find the cached file of any URL of `source`, ignoring one that differs from its recorded checksum."""
    for path in (path for url in source.urls for path in _get_cache_paths(source, url) if path.is_file()):
        checksum_path = _get_checksum_path(path)
        if not checksum_path.exists() or checksum_path.read_bytes() == compute_cached_checksum(path).encode():
            return path
    return None


def fetch_source(source: Source, settings: SourceSettings, stop: Event) -> Path:
    """Download `source` into the cache from its first available URL. Setting `stop` cancels the download."""
    if settings.no_download:
        raise DownloadError("it is not in the cache, and --no-download is set")
    from netmox.priors.download.transfer import download_url, get_host, remove_partial

    plain, gzipped = _get_cache_paths(source, source.urls[0])
    partials = {url: plain.with_name(f".partial-{compute_cache_key(strip_credentials(url))}") for url in source.urls}
    with lock_cache_entry(plain.with_name(".lock"), f"downloading {source.label}"):
        if path := find_cached_download(source):
            return path
        size = f", about {source.megabytes:,.0f} MB" if source.megabytes and source.megabytes >= 1 else ""
        is_paper_default = source.default == "paper" and source.role == "validation" and settings.paper_databases
        hint = f" (--skip-databases {source.name} omits it)" if is_paper_default else ""
        log.info("Downloading %s%s%s", source.label, size, hint)
        failures = []
        for url, partial in partials.items():
            try:
                download_url(url, source, partial, settings, stop)
            except DownloadError as error:
                failures.append(f"{get_host(url)} {error}")
                if stop.is_set():
                    break
                continue
            # Readers detect compression by the suffix, and a server may have compressed or decompressed the file.
            with partial.open("rb") as file:
                path = gzipped if file.read(2) == GZIP_MAGIC else plain
            _get_checksum_path(path).write_text(compute_sha256(partial))
            partial.replace(path)
            for stale_partial in partials.values():
                remove_partial(stale_partial)
            return path
    raise DownloadError("; ".join(dict.fromkeys(failures)))


def evict_cached_download(source: Source) -> None:
    """Delete the cached file of `source`, which failed to parse, if it is smaller than `MAX_EVICTED_BYTES`."""
    if (path := find_cached_download(source)) and path.stat().st_size < MAX_EVICTED_BYTES:
        path.unlink(missing_ok=True)


def compute_cached_checksum(path: Path) -> str:
    """Compute the SHA-256 of `path`. A large file's checksum is cached on disk until its size or times change."""
    status = path.stat()
    if status.st_size < MIN_CACHED_CHECKSUM_BYTES:
        return compute_sha256(path)
    key = compute_cache_key(path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    cache_path = get_cache_directory() / "checksums" / key
    with suppress(OSError):
        return cache_path.read_text()
    checksum = compute_sha256(path)
    with suppress(OSError, InputError), write_atomically(cache_path) as partial:
        partial.write_text(checksum)
    return checksum


def _get_cache_paths(source: Source, url: str) -> tuple[Path, Path]:
    """Return the cache paths of the uncompressed and of the gzipped download of `url`."""
    directory = get_cache_directory() / "downloads" / compute_cache_key(strip_credentials(url))
    return directory / (name := source.file.removesuffix(".gz")), directory / f"{name}.gz"


def _get_checksum_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")
