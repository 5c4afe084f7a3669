"""The registry of inference methods, read by the command line, the pipeline and the documentation generator."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from netmox.runtime.errors import InputError, format_suggestion
from netmox.settings.aenetmox import AenetmoxSettings
from netmox.settings.base import Options, Section
from netmox.settings.baselines import ClrSettings, Grnboost2Settings
from netmox.settings.beeline_methods import (
    BranchSettings,
    Genie3Settings,
    GrisliSettings,
    LeapSettings,
    PpcorSettings,
    ScodeSettings,
    ScribeSettings,
    SinceritiesSettings,
    SingeSettings,
)
from netmox.settings.consensus import ConsensusSettings
from netmox.settings.fusion import FusionSettings
from netmox.settings.scenic import ArboretoSettings, ScenicSettings


@dataclass(frozen=True)
class Method:
    """A module with `infer_network(expression, priors, settings) -> Network`, and that function's requirements."""

    module: str
    summary: str
    settings: type[Section] = Section
    priors: tuple[str, ...] = ()
    optional_priors: tuple[str, ...] = ()
    gains_from_gpu: bool = False
    is_quick: bool = False
    """It takes seconds per group, so the pipeline batches several groups into one task."""
    splits_by_target: bool = False
    """`infer_network` accepts `targets`, indices into the usable genes. Merging the parts gives the whole network."""
    needs_pyscenic: bool = False
    """`infer_network` is `export_job`, run_scenic.py and `collect_network`, which the pipeline runs as three tasks."""
    base_option: str | None = None
    """The setting that names the method whose precomputed network `infer_network` accepts as `base`."""
    reuses: str | None = None
    """The method whose network `infer_network` accepts as `base`, if a run has both. The result is the same."""
    corrects_batches: bool = False
    """It ranks by `Expression.r` or by another network, so its weights need no discount for samples and batches."""
    reads_dataset: bool = False
    """In a dataset of several groups, it receives `Priors.dataset`."""
    needs_pseudotime: bool = False
    max_genes: int | None = None
    max_regulators: int | None = None
    max_pairs: int | None = None

    def describe_exceeded_limit(self, n_regulators: int, n_genes: int) -> str | None:
        """Describe the first size limit that a group exceeds, as text to follow the method's name, or return None."""
        for limit, count, unit, advice in (
            (self.max_genes, n_genes, "genes", "Select fewer genes"),
            (self.max_regulators, n_regulators, "regulators", "Pass a shorter TF list"),
            (self.max_pairs, n_regulators * n_genes, "regulator-gene pairs", "Pass fewer TFs, or select fewer genes"),
        ):
            if limit is not None and count > limit:
                return f"takes at most {limit:,} {unit}, got {count:,}. {advice}"
        return None

    @property
    def is_self_contained(self) -> bool:
        """Whether it needs neither pySCENIC's environment nor another method's network."""
        return not (self.needs_pyscenic or self.base_option)

    @property
    def input_priors(self) -> tuple[str, ...]:
        return self.priors + self.optional_priors

    @property
    def sections(self) -> list[type[Section]]:
        """The titled sections that `settings` consists of."""
        return [base for base in self.settings.__mro__ if issubclass(base, Section) and "title" in vars(base)]


def _define_method(module: str, summary: str, settings: type[Section] = Section, *priors: str, **fields: Any) -> Method:
    """Create the entry of `netmox.methods.<module>`, which requires `priors`. `fields` are other fields of `Method`."""
    needs_pseudotime = module.startswith("pseudotime.")
    return Method(f"netmox.methods.{module}", summary, settings, priors, needs_pseudotime=needs_pseudotime, **fields)


_define_quick_method = partial(_define_method, is_quick=True, corrects_batches=True)
_define_autoencoder = partial(_define_quick_method, "aenetmox.aenetmox", gains_from_gpu=True)

METHODS = {
    "aenetmox": _define_autoencoder(
        "Expression, motifs and protein interactions, ranked by an autoencoder", AenetmoxSettings, "motifs", "ppi"
    ),
    "aemox": _define_autoencoder("AENetMoX without protein interactions", AenetmoxSettings, "motifs"),
    "aex": _define_autoencoder("AENetMoX on expression alone", AenetmoxSettings),
    "pearson": _define_quick_method("coexpression.pearson", "Every TF-gene pair, ranked by absolute correlation"),
    "fusion": _define_quick_method(
        "fusion.fusion",
        "Correlation, motifs, protein interactions and any supplied evidence, summed per edge",
        FusionSettings,
        optional_priors=("motifs", "ppi", "evidence", "peak_links", "peak_sites"),
        reads_dataset=True,
    ),
    "fusion_local": _define_quick_method(
        "fusion.fusion_local",
        "Fusion without protein interactions",
        FusionSettings,
        optional_priors=("motifs", "evidence", "peak_links", "peak_sites"),
        reuses="fusion",
        reads_dataset=True,
    ),
    "clr": _define_method("coexpression.clr", "Mutual information, z-scored per gene", ClrSettings),
    "grnboost2": _define_method(
        "coexpression.grnboost2", "Boosted trees per target, as in arboreto", Grnboost2Settings, splits_by_target=True
    ),
    "genie3": _define_method(
        "coexpression.genie3", "A random forest per target", Genie3Settings, splits_by_target=True
    ),
    "pidc": _define_method("coexpression.pidc", "Partial information decomposition of gene triplets", max_genes=10_000),
    "ppcor": _define_method("coexpression.ppcor", "Partial Spearman correlation", PpcorSettings, max_genes=10_000),
    "ridge": _define_method("coexpression.ridge", "Ridge-penalised partial Spearman correlation", max_genes=10_000),
    "leap": _define_method("pseudotime.leap", "The maximum correlation over lags", LeapSettings, max_pairs=25_000_000),
    "scode": _define_method("pseudotime.scode", "A linear differential equation of low rank", ScodeSettings),
    "sincerities": _define_method(
        "pseudotime.sincerities", "Ridge regression on distribution shifts", SinceritiesSettings, max_pairs=25_000_000
    ),
    "grisli": _define_method(
        "pseudotime.grisli", "Stable lasso predictors of a gene's velocity", GrisliSettings, max_pairs=10_000_000
    ),
    "singe": _define_method(
        "pseudotime.singe", "Granger causality by lasso, on smoothed lags", SingeSettings, max_pairs=10_000_000
    ),
    "grnvbem": _define_method(
        "pseudotime.grnvbem", "Variational Bayes autoregression", BranchSettings, max_regulators=300, max_pairs=500_000
    ),
    "scribe": _define_method(
        "pseudotime.scribe", "Directed information, conditioned on a second TF", ScribeSettings, max_pairs=100_000
    ),
    "consensus": Method(
        "netmox.methods.coexpression.consensus", "A consensus of several fast methods", ConsensusSettings
    ),
    "arboreto": _define_method(
        "pyscenic.arboreto",
        "GRNBoost2 by the arboreto package, in pySCENIC's environment",
        ArboretoSettings,
        splits_by_target=True,
        needs_pyscenic=True,
    ),
    "scenic": _define_method(
        "scenic.scenic",
        "GRNBoost2, pruned to regulons by motif enrichment",
        ScenicSettings,
        "cistarget",
        base_option="scenic_adjacencies",
        corrects_batches=True,
    ),
}


def resolve_method(name: str, options: Options) -> Method:
    """Return the entry of the method `name`, with the implementation that `options` select."""
    if name == "scenic" and options[ScenicSettings].scenic_implementation == "pyscenic":
        return replace(METHODS[name], module="netmox.methods.pyscenic.scenic", needs_pyscenic=True)
    return METHODS[name]


def get_base_method(name: str, options: Options) -> str | None:
    """Return the method whose network the method `name` starts from, or None."""
    method = METHODS[name]
    return getattr(options[method.settings], method.base_option) if method.base_option else None


def depends_on_pyscenic(name: str, options: Options) -> bool:
    """Return whether the method `name`, or the one that it starts from, runs in pySCENIC's environment."""
    base_method = get_base_method(name, options)
    return resolve_method(name, options).needs_pyscenic or bool(base_method and METHODS[base_method].needs_pyscenic)


def resolve_method_names(requested_methods: Iterable[str]) -> list[str]:
    """Validate, lower-case and deduplicate `requested_methods`. The name `all` expands to every method."""
    names = [name.lower() for name in requested_methods]
    for name in names:
        if name not in METHODS and name != "all":
            raise InputError(f"Unknown inference method '{name}'. {format_suggestion(name, METHODS)}")
    return list(METHODS) if "all" in names else list(dict.fromkeys(names))


def collect_input_priors(methods: Iterable[str]) -> list[str]:
    """Return the sorted names of the required and optional priors of `methods`."""
    return sorted({prior for name in resolve_method_names(methods) for prior in METHODS[name].input_priors})
