"""The catalog of public databases, and the selection of sources from it and from the user's files and URLs."""

import csv
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal
from urllib.parse import parse_qs, unquote, urlsplit

from netmox.io.files import require_existing_path, sanitise_file_name
from netmox.priors.manifest import EVALUATION_SUFFIXES
from netmox.runtime.errors import InputError, format_names, format_suggestion
from netmox.runtime.paths import expand_user_path
from netmox.settings.base import format_flag
from netmox.settings.sources import SourceSettings

CATALOG_PATH = Path(__file__).parents[2] / "data" / "sources.tsv"
CATALOG_SPECIES = ("human", "mouse")
REPEATABLE_ROLES = (*EVALUATION_SUFFIXES, "cistarget")
FILE_EXTENSIONS = re.compile(r"(\.(gz|tsv|csv|txt|tab|gmt|bed|sif|feather))+$", re.IGNORECASE)


class DownloadError(Exception):
    """The reason why a source is unavailable. For a single URL, callers prefix it with the host name."""


@dataclass(frozen=True)
class Source:
    """An input file of a reference directory. `role` is its option. The fields after `path` are catalog columns."""

    role: str
    name: str
    file: str
    urls: tuple[str, ...] = field(default=(), repr=False)  # Tried in order. They may contain credentials.
    path: Path | None = None
    species: str | None = None
    default: Literal["yes", "no", "paper"] = "no"  # "paper": a default only with --paper-databases.
    title: str | None = None
    version: str | None = None
    assembly: str | None = None
    licence: str | None = None
    megabytes: float | None = None
    head_pattern: str | None = None  # A regular expression for the start of the decompressed file.

    @property
    def key(self) -> str:
        """The key under `sources` in the manifest."""
        return f"{self.role}/{self.name}" if self.role in REPEATABLE_ROLES else self.role

    @property
    def label(self) -> str:
        return f"{self.title} ({self.version})" if self.title else self.file

    @property
    def locations(self) -> tuple[str, ...]:
        return self.urls or (str(self.path),)

    @property
    def local_copy_hint(self) -> str:
        return f"Option {format_flag(self.role)} takes a local copy of {self.file}."

    @property
    def local_path(self) -> Path:
        if self.path is None:
            raise LookupError(f"Source {self.label} has no local path: it has not been downloaded.")
        return self.path


@cache
def load_catalog() -> tuple[Source, ...]:
    """Read the public databases from `data/sources.tsv`, one per name and species."""
    with CATALOG_PATH.open(encoding="utf-8") as text:
        reader = csv.DictReader(text, delimiter="\t", quoting=csv.QUOTE_NONE)
        rows: list[dict[str, Any]] = [{column: cell or None for column, cell in row.items()} for row in reader]
    return tuple(
        Source(urls=tuple(row.pop("urls").split()), megabytes=float(row.pop("megabytes")), **row) for row in rows
    )


def apply_mirror(database: Source, settings: SourceSettings) -> Source:
    """Replace the URLs of `database` with its file in --mirror or NETMOX_MIRROR, if either is set."""
    if not (mirror := settings.mirror or os.environ.get("NETMOX_MIRROR")):
        return database
    if _is_url(mirror, "mirror"):
        return replace(database, urls=(f"{mirror.rstrip('/')}/{database.file}",))
    return replace(database, urls=(), path=require_existing_path(mirror.removeprefix("file://")) / database.file)


class SourceSelection:
    """The sources of each role: the user's files and URLs, the entries of --databases, and the default databases."""

    def __init__(self, settings: SourceSettings) -> None:
        self.settings = settings
        self.catalog = {row.name: row for row in load_catalog() if row.species in (settings.species, "any")}
        self.user_sources = {role: _parse_user_sources(role, settings) for role in settings.get_file_options()}
        self._added = self._look_up_catalog_sources(settings.databases, "--databases")
        self._skipped = self._look_up_catalog_sources(settings.skip_databases, "--skip-databases")
        for role in self.user_sources.keys() - REPEATABLE_ROLES:
            if len(labels := [source.label for source in self.list_explicit(role)]) > 1:
                raise InputError(f"Option {format_flag(role)} takes one source, got {format_names(labels)}.")

    def list_explicit(self, role: str) -> list[Source]:
        """List the sources of `role` that are set by its option or named in --databases."""
        return self.user_sources[role] + [apply_mirror(row, self.settings) for row in self._added if row.role == role]

    def select_sources(self, *roles: str) -> list[Source]:
        """List the explicit and default sources of `roles`, with names that are unique within each role."""
        by_role = (_deduplicate_names(self.list_explicit(role) + self._list_defaults(role)) for role in roles)
        return [source for sources in by_role for source in sources]

    def select_cistarget_sources(self) -> list[Source]:
        """List the cisTarget rankings and their annotation table, which defaults to that of their motif collection."""
        rankings, tables = self.select_sources("cistarget"), self.select_sources("motif_annotations")
        if not rankings:
            if tables:
                raise InputError("--motif-annotations requires --cistarget, the rankings that it annotates.")
            return []
        collections = {source.version for source in rankings + tables if source.version}
        if len(collections) > 1:
            labels = format_names(source.label for source in rankings + tables)
            raise InputError(f"{labels} are of different motif collections. Select databases of one collection.")
        candidates = [row for row in self.catalog.values() if row.role == "motif_annotations"]
        tables = tables or [apply_mirror(row, self.settings) for row in candidates if row.version in collections]
        if not tables:
            hint = "".join(f", or --databases {row.name} for {row.version} rankings" for row in candidates)
            raise InputError(f"--cistarget requires a motif annotation table: pass --motif-annotations{hint}.")
        return rankings + tables

    def _list_defaults(self, role: str) -> list[Source]:
        """List the default databases of `role`. --databases extends those of evaluation roles and replaces others."""
        is_replaced = self.user_sources[role] or (role not in EVALUATION_SUFFIXES and self.list_explicit(role))
        if is_replaced or self.settings.no_download or self.settings.species not in CATALOG_SPECIES:
            return []
        accepted = ("yes", "paper") if self.settings.paper_databases else ("yes",)
        rows = [row for row in self.catalog.values() if row.role == role and row.default in accepted]
        if role not in REPEATABLE_ROLES:  # The paper's release replaces the default, and skipping either omits it.
            rows = [] if set(rows) & set(self._skipped) else sorted(rows, key=lambda row: row.default != "paper")[:1]
        return [apply_mirror(row, self.settings) for row in rows if row not in self._added + self._skipped]

    def _look_up_catalog_sources(self, names: tuple[str, ...], option: str) -> list[Source]:
        for name in map(str.lower, names):
            if name not in self.catalog:
                hint = format_suggestion(name, self.catalog)
                raise InputError(f"{option}: unknown database '{name}' for species '{self.settings.species}'. {hint}")
        return [self.catalog[name] for name in dict.fromkeys(map(str.lower, names))]


def _parse_user_sources(role: str, settings: SourceSettings) -> list[Source]:
    """Convert each path or URL in the option named `role` to a source."""
    value, sources = getattr(settings, role), []
    for text in filter(None, [value] if isinstance(value, str) else value):
        if _is_url(text, role):
            file, urls, path = _derive_file_name(text), [text], None
        else:
            path = expand_user_path(text.removeprefix("file://"))
            if not path.exists() and any(row.name == text.lower() for row in load_catalog()):
                raise InputError(f"{text} does not exist. To download that database, pass --databases {text.lower()}.")
            if not require_existing_path(path).is_file():
                raise InputError(f"Option {format_flag(role)} takes a file, but {path} is not a regular file.")
            file, urls = path.name, []
        sources.append(Source(role, sanitise_file_name(FILE_EXTENSIONS.sub("", file) or file), file, tuple(urls), path))
    return sources


def _is_url(text: str, option: str) -> bool:
    """Distinguish a URL from a path. The error omits `text`, because a malformed URL's password cannot be redacted."""
    scheme = re.match(r"(\w+)://", text)
    if scheme[1] == "file" if scheme else not re.search(r":.*@", text) or expand_user_path(text).exists():
        return False
    with suppress(ValueError):
        parts = urlsplit(text)
        # An unescaped /, ? or # in a password would turn its start into a host and port.
        is_ambiguous = ":" in parts.netloc and text.count("@") > parts.netloc.count("@")
        is_valid = parts.hostname and parts.port != 0 and not re.search(r"\s", parts.netloc)
        if parts.scheme in ("http", "https") and is_valid and not is_ambiguous:
            return True
    hint = " Percent-encode spaces and / ? # [ ] in a password, and any @ after the host." if "@" in text else ""
    raise InputError(f"{format_flag(option)} must be a local path or a valid http:// or https:// URL.{hint}")


def _derive_file_name(url: str) -> str:
    """Name a download after Enrichr's `libraryName` query parameter, or else after the last path segment of `url`."""
    parts = urlsplit(url)
    if library_names := parse_qs(parts.query).get("libraryName"):
        return sanitise_file_name(library_names[0]) + ".gmt"
    return sanitise_file_name(unquote(parts.path.rstrip("/").rpartition("/")[2])[-80:]) or "download"


def _deduplicate_names(sources: list[Source]) -> list[Source]:
    """Append -2, -3, ... to repeated source names. The comparison ignores case, as some file systems do."""
    by_name: dict[str, Source] = {}
    for source in sources:
        candidates = (source.name, *(f"{source.name}-{number}" for number in range(2, len(sources) + 1)))
        name = next(name for name in candidates if name.lower() not in by_name)
        by_name[name.lower()] = replace(source, name=name)
    return list(by_name.values())
