"""Read-only access to a reference directory: normalised sources, and the priors derived from them."""

import logging
from collections.abc import Collection
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from netmox.io.files import require_existing_path
from netmox.io.symbols import GeneSymbolResolver
from netmox.io.tables import read_rows
from netmox.priors import manifest
from netmox.priors.derived import Cistarget, MotifMatrices, MotifScores, PpiGraph, Priors
from netmox.priors.manifest import EVALUATION_SUFFIXES, MANIFEST_FILE, PRIOR_FILES, PRIOR_SOURCE_ROLES, REBUILD_HINT
from netmox.priors.tfs import read_tfs
from netmox.runtime.errors import InputError, format_names
from netmox.settings.base import Options, Section
from netmox.settings.priors import MotifSettings, PpiSettings

if TYPE_CHECKING:
    import pandas as pd

    from netmox.priors.motifs import Motif
    from netmox.priors.promoters import Promoter

log = logging.getLogger(__name__)
_warn_once = cache(log.warning)  # A run opens its reference directory several times.

DERIVED_HINT = "Delete it, and each run derives it again, or rebuild the directory with `netmox references`."
# The settings with which format 1 may have named a derived file: all values for ppi, and the presets' for motifs.
FORMAT_1_SETTINGS = {
    "ppi": [f'{{"ppi_min_score":{score}}}' for score in (700, *range(1001))],
    "motifs": [
        f'{{"motif_pseudocount":1e-6,"motif_background":0.25,"motif_names":"{names}"}}' for names in ("loose", "exact")
    ],
}


class ReferenceDirectory:
    """A reference directory. Opening it checks the sizes of the priors' files, and reading a file its checksum."""

    def __init__(self, path: str | Path) -> None:
        self.path = require_existing_path(path)
        if not (self.path / MANIFEST_FILE).is_file():
            raise InputError(f"{path} is not a reference directory from `netmox references`: no {MANIFEST_FILE}.")
        self.manifest = manifest.read_manifest(self.path / MANIFEST_FILE)
        self._records = self.manifest.get("files", {})
        for name in (name for role, name in PRIOR_FILES.items() if self.has_source(role)):
            manifest.verify_size(self.path / name, self._records.get(name))
        if not self._records:
            self._verify_format_1()

    @property
    def available_priors(self) -> list[str]:
        names = [prior for prior, roles in PRIOR_SOURCE_ROLES.items() if all(map(self.has_source, roles))]
        return [*names, "cistarget"] if self.has_source("cistarget") and "cistarget" not in names else names

    @cached_property
    def vocabulary(self) -> GeneSymbolResolver:
        """The symbol resolver of this directory's TF list and aliases."""
        rows = list(read_rows(self.get_source_path("aliases")))[1:] if self.has_source("aliases") else []
        return GeneSymbolResolver(read_tfs(self.get_source_path("tfs")), {cells[0]: cells[-1] for _, cells in rows})

    def has_source(self, role: str) -> bool:
        return any(key.partition("/")[0] == role for key in self.manifest["sources"])

    def get_source_path(self, role: str) -> Path:
        """Return the verified path of the normalised file of `role`, a key of `PRIOR_FILES`."""
        return self._verify_file(PRIOR_FILES[role])

    def get_derived_path(self, prior: str, settings: Section) -> Path:
        """Return the path for `prior` as derived with `settings`, whether or not that file exists."""
        name = manifest.format_derived_name(prior, self._collect_checksums(prior).values(), settings.model_dump_json())
        return self.path / "derived" / name

    def verify_evaluation_files(self) -> None:
        """Verify the truth sets and gene sets, which a run reads only after inference."""
        for role in EVALUATION_SUFFIXES:
            self._get_evaluation_paths(role)

    def verify_all_files(self) -> None:
        for name in self._records:
            self._verify_file(name)

    def load_truth_sets(self, role: str) -> "dict[str, pd.DataFrame]":
        """Load the (source, target) table of each set of `role`, "validation" or "chip", by name."""
        from netmox.io.edges.ground_truth import load_ground_truth

        return {name: load_ground_truth(path) for name, path in self._get_evaluation_paths(role).items()}

    def load_gene_sets(self) -> dict[str, dict[str, list[str]]]:
        """Load the genes of each term of each gene set library."""
        from netmox.io.tables import read_gmt

        return {name: dict(read_gmt(path)) for name, path in self._get_evaluation_paths("gene_sets").items()}

    def load_priors(self, prior_names: Collection[str], options: Options, threads: int) -> Priors:
        """Load those of `prior_names` that are available, deriving any that is not stored for `options`."""
        names = set(prior_names) & set(self.available_priors)
        return Priors(
            motifs=self.load_motif_scores(options[MotifSettings], threads) if "motifs" in names else None,
            ppi=self.load_ppi_graph(options[PpiSettings]) if "ppi" in names else None,
            cistarget=self.load_cistarget(options[MotifSettings], threads) if "cistarget" in names else None,
        )

    def load_motif_scores(self, settings: MotifSettings, threads: int) -> MotifScores:
        if path := self._find_derived_file("motifs", settings):
            return MotifScores.load(path)
        from netmox.priors.motif_scores import score_motifs

        return score_motifs(*self._read_motifs_and_promoters(), self.vocabulary, settings, threads)

    def load_motif_matrices(self, settings: MotifSettings) -> MotifMatrices:
        from netmox.priors.motifs import collect_tf_matrices, read_motifs

        return collect_tf_matrices(read_motifs(self.get_source_path("motifs")), self.vocabulary, settings)

    def load_cistarget(self, settings: MotifSettings, threads: int) -> Cistarget:
        """Load the --cistarget databases, or else rankings derived from the motifs and promoters."""
        if self.has_source("cistarget"):
            return Cistarget.load(self.get_source_path("cistarget"))
        if path := self._find_derived_file("cistarget", settings):
            return Cistarget.load(path)
        from netmox.priors.motif_scores import rank_promoters

        return rank_promoters(*self._read_motifs_and_promoters(), self.vocabulary, settings, threads)

    def load_ppi_graph(self, settings: PpiSettings) -> PpiGraph:
        if path := self._find_derived_file("ppi", settings):
            return PpiGraph.load(path)
        from netmox.priors.ppi import build_ppi_graph, read_ppi_links

        links = read_ppi_links(self.get_source_path("ppi"), None, self.vocabulary)
        return build_ppi_graph(links, self.vocabulary, settings)

    def _read_motifs_and_promoters(self) -> "tuple[list[Motif], list[Promoter]]":
        from netmox.priors.motifs import read_motifs
        from netmox.priors.promoters import read_promoters

        return read_motifs(self.get_source_path("motifs")), read_promoters(self.get_source_path("promoters"))

    def _verify_file(self, name: str) -> Path:
        """Return the path of the reference file `name`, after checking its content against the manifest."""
        return manifest.verify_content(self.path / name, self._records.get(name))

    def _get_evaluation_paths(self, role: str) -> dict[str, Path]:
        """Return the verified path of each source of `role`, by source name."""
        keys = [key for key in self.manifest["sources"] if key.startswith(f"{role}/")]
        return {key.partition("/")[2]: self._verify_file(key + EVALUATION_SUFFIXES[role]) for key in keys}

    def _collect_checksums(self, prior: str) -> dict[str, str]:
        """Map each file from which `prior` is derived to its SHA-256: recorded, or computed for format 1."""
        names = [PRIOR_FILES[role] for role in ("tfs", "aliases", *PRIOR_SOURCE_ROLES[prior]) if self.has_source(role)]
        records = self._records or {name: manifest.describe_file(self._verify_file(name)) for name in names}
        return {name: records[name]["sha256"] for name in names}

    def _find_derived_file(self, prior: str, settings: Section) -> Path | None:
        """Return the verified file of `prior` for `settings`, or None if the prior must be derived."""
        path = self.get_derived_path(prior, settings)
        record = self._records.get(f"derived/{path.name}")
        is_stored = path.exists() and (record or not self._records)
        return manifest.verify_content(path, record, DERIVED_HINT) if is_stored else None

    def _verify_format_1(self) -> None:
        """Detect changed sources by the names of the derived files, which are the only checksums in format 1."""
        for prior, prior_class in (("ppi", PpiGraph), ("motifs", MotifScores)):
            if not (path := min(self.path.glob(f"derived/{prior}-*.npz"), default=None)):
                continue
            checksums = self._collect_checksums(prior)
            names = (manifest.format_derived_name(prior, checksums.values(), text) for text in FORMAT_1_SETTINGS[prior])
            if path.name in names:
                continue
            tf_path = self.get_source_path("tfs")
            if lost := sorted(set(prior_class.load(path).tfs.tolist()) - set(read_tfs(tf_path))):
                raise InputError(f"{tf_path} is damaged: it lacks the TFs {format_names(lost, 5)}. {REBUILD_HINT}")
            changed = f"One of {format_names(checksums)} in {self.path} changed after the build"
            if prior == "ppi":
                raise InputError(f"{changed}, so it is damaged or was edited. {REBUILD_HINT}")
            _warn_once(
                f"{changed}, unless the build set --motif-pseudocount or --motif-background. Format 1 has no "
                "checksums that distinguish these cases: rebuild the directory with `netmox references`."
            )
