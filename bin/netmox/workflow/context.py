"""Loading of everything that a run reads from its reference directory and from the user's evidence files."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from netmox.io.edges.edge_list import read_user_regulons
from netmox.io.files import require_existing_path
from netmox.io.symbols import GeneSymbolResolver
from netmox.methods.registry import METHODS
from netmox.priors.derived import Priors
from netmox.priors.directory import ReferenceDirectory
from netmox.runtime.errors import InputError
from netmox.settings.base import Options, format_flag
from netmox.settings.fusion import EvidenceSettings
from netmox.settings.priors import MotifSettings
from netmox.settings.run import RunSettings
from netmox.settings.sources import GenomeSettings
from netmox.settings.study import RegulonSettings
from netmox.workflow.plan import RunPlan, check_aggregators, check_methods, plan_aggregators, plan_methods

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunContext:
    """The gene symbols, priors and plan that all datasets of a run share."""

    vocabulary: GeneSymbolResolver
    priors: Priors
    plan: RunPlan


def load_run_context(
    references: Path, methods: Collection[str], options: Options, threads: int, *, whole_run: bool = False
) -> RunContext:
    """Plan `methods` and load their priors from `references`, deriving any that were stored for other settings.

    With `whole_run`, also plan the aggregators, and load and verify the inputs of regulons and evaluation.
    """
    directory = ReferenceDirectory(references)
    plan = plan_methods(methods, directory.available_priors)
    plan["references"] = directory.manifest
    prior_names = [*plan["priors"]]
    if whole_run:
        check_aggregators(plan["methods"], options)
        plan["aggregators"] = plan_aggregators(plan["methods"], options)
        if not options[RunSettings].networks_only:
            directory.verify_evaluation_files()
            prior_names += ["motifs", "ppi"]
            if regulons := options[RegulonSettings].regulons:
                read_user_regulons(regulons)
    priors = directory.load_priors(prior_names, options, threads)
    context = RunContext(replace(directory.vocabulary, reference_genes=priors.list_covered_symbols()), priors, plan)
    if whole_run and priors.motifs and not options[RunSettings].networks_only:
        context = replace(
            context, priors=replace(priors, matrices=directory.load_motif_matrices(options[MotifSettings]))
        )
    return _add_evidence(context, directory, options, threads, whole_run=whole_run)


def prepare_run(
    references: Path, methods: Collection[str], warnings: Sequence[str], options: Options, threads: int
) -> RunContext:
    """Load and validate the context of a whole run. `warnings` about dropped methods are added to its plan."""
    context = load_run_context(references, methods, options, threads, whole_run=True)
    context.plan["warnings"] += warnings
    check_methods(context.plan["methods"], context.priors, options)
    return context


def create_context_without_references(
    tfs: list[str] | None, methods: Collection[str], options: Options, threads: int
) -> RunContext:
    """Plan `methods` with no priors but the user's evidence. If `tfs` is None, every gene is a regulator."""
    context = RunContext(GeneSymbolResolver(tfs), Priors(), plan_methods(methods, ()))
    return _add_evidence(context, None, options, threads)


def _add_evidence(
    context: RunContext,
    references: ReferenceDirectory | None,
    options: Options,
    threads: int,
    *,
    whole_run: bool = False,
) -> RunContext:
    """Read --evidence and the peaks into the priors of `context`, and record their files' checksums in its plan."""
    settings, priors = options[EvidenceSettings], context.priors
    _check_evidence_options(options, whole_run=whole_run)
    names = [name for name in settings.get_file_options() if getattr(settings, name)]
    if "evidence" not in context.plan["priors"]:
        has_regulons = whole_run and not options[RunSettings].networks_only  # Regulons read peaks under any method.
        if ignored_names := [name for name in names if name == "evidence" or not has_regulons]:
            methods = " and ".join(name for name, method in METHODS.items() if "evidence" in method.input_priors)
            _record_warning(context, f"Ignoring {format_flag(ignored_names[0])}: only the methods {methods} read it")
        names = [name for name in names if name not in ignored_names]
    if not names:
        return context
    paths = {name: require_existing_path(getattr(settings, name)) for name in names if name not in options.objects}
    for name, path in paths.items():
        if path.is_dir():
            raise InputError(f"{format_flag(name)} must be a file, but {path} is a directory.")
    from netmox.priors.download.store import compute_cached_checksum

    if "evidence" in names:
        from netmox.priors.evidence import read_evidence

        priors = replace(priors, evidence=read_evidence(settings, context.vocabulary))
    if settings.has_peaks:
        from netmox.workflow.steps.peaks import add_peaks

        priors, genome, warnings = add_peaks(priors, references, context.vocabulary, options, threads)
        paths |= {"genome": genome} if genome else {}
        for warning in warnings:
            _record_warning(context, warning)
    context.plan["evidence"] = {
        name: {"name": path.name, "sha256": compute_cached_checksum(path)} for name, path in paths.items()
    }
    return replace(context, priors=priors)


def _check_evidence_options(options: Options, *, whole_run: bool) -> None:
    """Raise InputError if an option is set without the file that it serves. In a `whole_run`, --genome is a source."""
    settings = options[EvidenceSettings]
    for name, required_name in (("evidence_column", "evidence"), ("link_column", "peak_gene_links")):
        if getattr(settings, name) and not getattr(settings, required_name):
            raise InputError(f"{format_flag(name)} requires {format_flag(required_name)}.")
    for name, value in (
        ("start_sites", settings.start_sites),
        ("genome", not whole_run and options[GenomeSettings].genome),
    ):
        if value and not settings.has_peaks:
            raise InputError(f"{format_flag(name)} requires --open-chromatin or --peak-gene-links.")


def _record_warning(context: RunContext, warning: str) -> None:
    log.warning("%s", warning)
    context.plan["warnings"].append(warning)
