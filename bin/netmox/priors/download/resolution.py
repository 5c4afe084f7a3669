"""Resolution of each source that a reference directory needs to a local file."""

import logging
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from threading import Event, Thread

from netmox.priors.download.catalog import CATALOG_SPECIES, DownloadError, Source, SourceSelection
from netmox.priors.download.store import fetch_source, find_cached_download
from netmox.priors.manifest import EVALUATION_SUFFIXES, PRIOR_SOURCE_ROLES, MissingSource
from netmox.priors.text_files import has_string_ids, is_bed_file
from netmox.runtime.errors import InputError, format_suggestion
from netmox.settings.base import format_flag
from netmox.settings.sources import SourceSettings

log = logging.getLogger(__name__)

NO_GTF_REASON = "mapping its peaks to genes requires --gtf, which is not available"
THREAD_NAME = "netmox-download"
# urllib3 logs each request's query, which may contain a token.
for logger_name in ("urllib3.connectionpool", "urllib3.util.retry"):
    logging.getLogger(logger_name).addFilter(lambda record: record.threadName != THREAD_NAME)


@dataclass
class ResolvedSources:
    """The sources that have a local path, by manifest key, and the optional sources that are unavailable."""

    sources: dict[str, Source] = field(default_factory=dict)
    missing: list[MissingSource] = field(default_factory=list)
    promoters_from_gtf: bool = False

    def list_sources(self, *roles: str) -> list[Source]:
        return [source for role in roles for source in self.sources.values() if source.role == role]

    def mark_source_missing(self, source: Source, reason: str) -> None:
        log.warning("Skipped the optional source %s: %s. %s", source.label, reason.rstrip("."), source.local_copy_hint)
        self.sources.pop(source.key, None)
        self.missing.append(MissingSource(role=source.role, name=source.name, reason=reason))

    def fetch_sources(self, sources: list[Source], settings: SourceSettings, *, required: bool) -> None:
        """Add `sources`, downloading them concurrently. A failure raises if `required`, and else is marked missing."""
        stop, timeout = Event(), settings.download_time_limit
        reason = f"the download did not finish within --download-time-limit {timeout:g} s"
        results: list[Source | str]
        try:
            results = map_with_timeout(lambda source: _locate_source(source, settings, stop), sources, timeout, reason)
        finally:
            stop.set()
        self.sources |= {result.key: result for result in results if isinstance(result, Source)}
        failures = [(source, text) for source, text in zip(sources, results, strict=True) if isinstance(text, str)]
        if failures and required:
            causes = (f"{source.label} is not available: {text}. {source.local_copy_hint}" for source, text in failures)
            raise InputError(f"{' '.join(causes)} Completed downloads stay in the cache.")
        for source, reason in failures:
            self.mark_source_missing(source, reason)


def resolve_sources(
    settings: SourceSettings, prior_names: Collection[str], *, include_truth_sets: bool
) -> ResolvedSources:
    """Fetch the TF list and the sources of `prior_names`, then the files that their formats require, then the rest."""
    selection, resolved = SourceSelection(settings), ResolvedSources()
    if not (sources := selection.select_sources("tfs")):
        is_unknown = not settings.no_download and settings.species not in CATALOG_SPECIES
        hint = f" Species '{settings.species}' has no default. {format_suggestion(settings.species, CATALOG_SPECIES)}"
        raise InputError(f"A reference directory requires a TF list: set the option --tfs.{hint if is_unknown else ''}")
    rankings = selection.select_cistarget_sources() if "cistarget" in prior_names else []
    derived_priors = set(prior_names) - {"cistarget"} if rankings else prior_names
    roles = {role for prior in derived_priors for role in PRIOR_SOURCE_ROLES[prior]}
    if "ppi" in roles:
        sources += selection.select_sources("ppi")
    if "motifs" in roles:
        sources += _select_motif_sources(selection, resolved)
    resolved.fetch_sources(sources + rankings, settings, required=True)

    dependencies = []
    if any(has_string_ids(source.local_path) for source in resolved.list_sources("ppi")):
        dependencies += selection.select_sources("ppi_info")
    if any(is_bed_file(source.local_path) for source in resolved.list_sources("promoters")):
        dependencies += _require_sources(selection, "genome", "The promoters are BED intervals, not sequences")
    resolved.fetch_sources(dependencies, settings, required=True)

    optional_roles = ["aliases", *EVALUATION_SUFFIXES] if include_truth_sets else ["aliases"]
    resolved.fetch_sources(selection.select_sources(*optional_roles), settings, required=False)
    if "gtf" not in resolved.sources:
        _fetch_optional_gtf(selection, resolved)
    return resolved


def _select_motif_sources(selection: SourceSelection, resolved: ResolvedSources) -> list[Source]:
    """List the motifs and either the promoters or the genome and GTF. Set `resolved.promoters_from_gtf`."""
    motifs, promoters = selection.select_sources("motifs"), selection.select_sources("promoters")
    has_explicit_promoters = bool(selection.list_explicit("promoters"))
    # A user's genome may be of any assembly, which the coordinates of the default promoters would not fit.
    use_gtf = bool(selection.user_sources["genome"] and selection.list_explicit("gtf")) and not has_explicit_promoters
    if not motifs:
        if selection.list_explicit("motif_tfs"):
            raise InputError("--motif-tfs requires --motifs, the motifs whose TFs it names.")
        if use_gtf or has_explicit_promoters:
            log.warning("Skipped the promoters: --motifs is not set")
        return []
    motifs += selection.select_sources("motif_tfs")
    if use_gtf:
        resolved.promoters_from_gtf = True
        return motifs + selection.select_sources("genome", "gtf")
    if not promoters and selection.list_explicit("motifs"):
        raise InputError("Motifs require promoter sequences: set the option --promoters, or --genome with --gtf.")
    return motifs + promoters if promoters else []


def _fetch_optional_gtf(selection: SourceSelection, resolved: ResolvedSources) -> None:
    """Fetch the GTF if ChIP-seq peaks must be mapped to genes, or if there is no other source of aliases."""
    peak_sources = [source for source in resolved.list_sources("chip") if is_bed_file(source.local_path)]
    if peak_sources:
        reason = f"{peak_sources[0].label} contains ChIP-seq peaks, which must be mapped to genes"
        resolved.fetch_sources(_require_sources(selection, "gtf", reason), selection.settings, required=False)
    elif "aliases" not in resolved.sources:
        resolved.fetch_sources(selection.user_sources["gtf"], selection.settings, required=False)
    for source in peak_sources if "gtf" not in resolved.sources else []:
        resolved.mark_source_missing(source, NO_GTF_REASON)


def _require_sources(selection: SourceSelection, role: str, reason: str) -> list[Source]:
    if not (sources := selection.select_sources(role)):
        raise InputError(f"{reason}. Set the option {format_flag(role)} too.")
    return sources


def _locate_source(source: Source, settings: SourceSettings, stop: Event) -> Source | str:
    """Return `source` with its local path, downloading it if necessary, or the reason why it is unavailable."""
    if source.path:
        return source if source.path.is_file() else f"the mirror has no file {source.file}"
    try:
        return replace(source, path=find_cached_download(source) or fetch_source(source, settings, stop))
    except DownloadError as error:
        return str(error)


def map_with_timeout[T, R](function: Callable[[T], R], items: Sequence[T], timeout: float, default: R) -> list[R]:
    """Call `function` on each item in a daemon thread. A call that exceeds `timeout` seconds yields `default`."""

    def run_task(item: T, future: Future[R]) -> None:
        try:
            future.set_result(function(item))
        except BaseException as error:
            future.set_exception(error)

    futures: list[Future[R]] = [Future() for _ in items]
    # ThreadPoolExecutor would join a stalled thread at exit, even after Ctrl-C.
    for item, future in zip(items, futures, strict=True):
        Thread(target=run_task, args=(item, future), name=THREAD_NAME, daemon=True).start()
    finished = wait(futures, timeout).done
    return [future.result() if future in finished else default for future in futures]
