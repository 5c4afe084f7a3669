"""Options of SCENIC, and of the packages arboreto and pySCENIC, which run in a separate Python environment."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from netmox.runtime.errors import InputError
from netmox.settings.base import Source, define_option
from netmox.settings.baselines import Grnboost2Settings
from netmox.settings.seed import SeedSettings

MAX_STORED_RANK = 5000  # Genes per motif in a reference directory: the default rank threshold of `pyscenic ctx`.

_SPLIT_COMMAS = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else str(value).split(","))
Counts = Annotated[tuple[Annotated[int, Field(ge=1)], ...], _SPLIT_COMMAS]
Quantiles = Annotated[tuple[Annotated[float, Field(ge=0, lt=1)], ...], _SPLIT_COMMAS]


class ArboretoSettings(SeedSettings):
    title = "arboreto and pySCENIC"
    scenic_python: Source = define_option("", "Python interpreter that has pySCENIC 0.12.1. Containers need none.")


class ScenicSettings(ArboretoSettings, Grnboost2Settings):
    title = "SCENIC"
    scenic_adjacencies: Literal["grnboost2", "arboreto"] = define_option(
        "grnboost2", "Method whose network SCENIC prunes.", paper="arboreto"
    )
    scenic_implementation: Literal["netmox", "pyscenic"] = define_option(
        "netmox", "Code that builds and prunes the modules. pyscenic needs its own environment.", paper="pyscenic"
    )
    scenic_quantiles: Quantiles = define_option((0.75, 0.9), "Build modules of edges above these importance quantiles.")
    scenic_top_targets: Counts = define_option((50,), "Build modules of each TF's top N targets.")
    scenic_top_regulators: Counts = define_option((5, 10, 50), "Build modules from each target's top N regulators.")
    scenic_min_genes: int = define_option(20, "Minimum number of genes in a module.", ge=1)
    scenic_min_correlation: float = define_option(0.03, "A module's edges must have |r| above this value.", ge=0, lt=1)
    scenic_repressors: bool = define_option(False, "Also build modules of negatively correlated targets.")
    scenic_rank_threshold: int = define_option(
        1500, "Maximum rank of a regulon's target in a motif's gene ranking.", pyscenic=5000, ge=1, le=MAX_STORED_RANK
    )
    scenic_motif_auc_threshold: float = define_option(
        0.05, "Fraction of a motif's gene ranking in which a module's enrichment is measured.", gt=0, lt=1
    )
    scenic_nes_threshold: float = define_option(3.0, "Minimum normalised enrichment score (NES) of a motif.")
    scenic_realign_motifs: bool = define_option(
        True, "Fix pySCENIC 0.12.1 taking a regulon's targets from another enriched motif.", paper=False, pyscenic=False
    )
    scenic_aucell_threshold: float = define_option(0.05, "Fraction of a cell's top genes used by AUCell.", gt=0, lt=1)

    @model_validator(mode="after")
    def _require_realignable_motifs(self) -> Self:
        if self.scenic_realign_motifs and self.scenic_implementation == "pyscenic":
            raise InputError("--scenic-realign-motifs must be off if --scenic-implementation is pyscenic.")
        return self
