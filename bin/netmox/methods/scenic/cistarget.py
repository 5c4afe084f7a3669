"""cisTarget: the motifs that are enriched in a module, and the genes that each of them ranks highly."""

import math
from collections.abc import Iterable, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
import pandas as pd

from netmox.methods.scenic.databases import RankingDatabase
from netmox.methods.scenic.modules import Module
from netmox.numerics.recovery import find_enriched_rankings, find_leading_edges
from netmox.runtime.progress import track_progress
from netmox.runtime.threads import map_in_order

MAX_MISSING_FRACTION = 0.2  # A module is skipped if a database lacks at least this fraction of its genes.
MAX_SKIPPED_MODULE_FRACTION = 0.5
MODULES_PER_TASK = 32


class Annotation(NamedTuple):
    """The evidence that a motif belongs to a TF."""

    qvalue: float  # Of the motif's similarity to one that is annotated directly.
    identity: float  # Of the TF and the orthologue for which the motif is annotated.
    description: str


NO_ANNOTATION = Annotation(math.nan, math.nan, "")


class EnrichedMotif(NamedTuple):
    module: Module
    database: str
    motif: str
    auc: float
    nes: float
    annotation: Annotation
    leading_edge: np.ndarray  # Positions in `module.genes`, by ascending rank.
    rank_at_max: int
    is_misaligned: bool  # Whether the leading edge is another motif's, as in pySCENIC 0.12.1.


class ModuleCounts(NamedTuple):
    """The number of modules that reached each stage."""

    built: int
    with_motif: int
    tested: int

    def describe_losses(self, has_regulons: bool, min_genes_flag: str) -> str:
        """Explain an empty result or many skipped modules, or return ''. `min_genes_flag` names the size's option."""
        if not self.built:
            return f"no regulon: no module has at least {min_genes_flag} genes"
        if not self.with_motif:
            return f"no regulon: the cisTarget database has no motif for the TF of any of {self.built:,} modules"
        notes = []
        if self.tested and not has_regulons:
            notes.append(f"no regulon: none of {self.tested:,} modules is enriched for its TF's motif")
        if (skipped_count := self.with_motif - self.tested) > MAX_SKIPPED_MODULE_FRACTION * self.with_motif:
            reason = f"at least {MAX_MISSING_FRACTION:.0%} of their genes are missing from the cisTarget database"
            notes.append(f"skipped {skipped_count:,} of {self.with_motif:,} modules: {reason}")
        return "; ".join(notes)


class MotifTester:
    """The test of modules against databases, for the `annotations` (motif, tf, qvalue, identity, description).

    A module's TF is an index into `genes`. Unless `keeps_unannotated`, only the motifs of a module's TF are reported.
    Unless `realigns_motifs`, leading edges are assigned as by pySCENIC 0.12.1, which sorts a module's enriched motifs
    by their annotations but leaves their curves in the database's order.
    """

    def __init__(
        self,
        annotations: pd.DataFrame,
        genes: Sequence[str],
        *,
        min_nes: float,
        realigns_motifs: bool,
        keeps_unannotated: bool = False,
    ) -> None:
        self.min_nes, self.realigns_motifs, self.keeps_unannotated = min_nes, realigns_motifs, keeps_unannotated
        # pySCENIC's join sorts the motifs by name only if the table repeats a pair of a TF and a motif.
        self._breaks_ties_by_name = bool(annotations.duplicated(["tf", "motif"]).any())
        # From worst to best, so that a pair's best annotation overwrites its others.
        table = annotations.iloc[np.lexsort((annotations["identity"], -annotations["qvalue"]))]
        self._motifs = pd.Categorical(table["motif"])
        self._qvalues, self._identities = table["qvalue"].to_numpy(float), table["identity"].to_numpy(float)
        self._descriptions = table["description"].array
        rows_by_name = table.groupby("tf", observed=True).indices
        self._rows_by_tf = {tf: rows_by_name[name] for tf, name in enumerate(genes) if name in rows_by_name}

    def select_testable_modules(self, modules: Iterable[Module]) -> list[Module]:
        """Return the `modules` for which a motif could be reported."""
        return [module for module in modules if self.keeps_unannotated or module.tf in self._rows_by_tf]

    def find_enriched_motifs(
        self, modules: Sequence[Module], databases: Iterable[RankingDatabase], threads: int
    ) -> tuple[list[EnrichedMotif], ModuleCounts]:
        """Test `modules` in each of `databases`. The result is ordered by database, and then by module."""
        testable, enriched = self.select_testable_modules(modules), []
        is_tested = np.zeros(len(testable), bool)
        for database in databases:
            results = self._test_modules(testable, database, threads)
            is_tested |= np.array([motifs is not None for motifs in results], bool)
            enriched += [motif for motifs in results for motif in motifs or ()]
            del database  # Free its index before the next one is built.
        return enriched, ModuleCounts(len(modules), len(testable), int(is_tested.sum()))

    def _test_modules(
        self, modules: list[Module], database: RankingDatabase, threads: int
    ) -> list[list[EnrichedMotif] | None]:
        """Return the result of `_test_module` for each of `modules`."""
        rankings = pd.Index(database.motifs).get_indexer(self._motifs.categories)[self._motifs.codes]
        annotation_rows = {
            tf: dict(zip(rankings[rows].tolist(), rows.tolist(), strict=True)) for tf, rows in self._rows_by_tf.items()
        }

        def test_batch(batch: Sequence[Module]) -> list[list[EnrichedMotif] | None]:
            return [self._test_module(module, database, annotation_rows.get(module.tf, {})) for module in batch]

        batches = list(batched(modules, MODULES_PER_TASK))
        results = track_progress(map_in_order(test_batch, batches, threads), len(batches), "cisTarget")
        return [motifs for batch_results in results for motifs in batch_results]

    def _test_module(
        self, module: Module, database: RankingDatabase, annotation_rows: dict[int, int]
    ) -> list[EnrichedMotif] | None:
        """Return the motifs that are enriched in `module`, or None if `database` lacks too many of its genes.

        `annotation_rows` maps each ranking that is annotated for the module's TF to the row of its best annotation.
        """
        items = database.item_of_gene[module.genes]
        ranked = np.flatnonzero(items >= 0)
        if not len(items) or (len(items) - len(ranked)) / len(items) >= MAX_MISSING_FRACTION:
            return None
        rankings, aucs, scores = find_enriched_rankings(database.ranks, items[ranked], self.min_nes)
        annotations = {
            position: self._get_annotation(annotation_rows.get(ranking))
            for position, ranking in enumerate(rankings.tolist())
            if self.keeps_unannotated or ranking in annotation_rows
        }
        if not annotations:
            return []
        names = {position: database.motifs[rankings[position]] for position in annotations}
        positions = sorted(annotations, key=lambda position: self._get_sort_key(annotations[position], names[position]))
        sources = positions if self.realigns_motifs else list(range(len(positions)))
        edges = find_leading_edges(database.ranks, items[ranked], rankings[sources])
        return [
            EnrichedMotif(
                module=module,
                database=database.name,
                motif=names[position],
                auc=float(aucs[position]),
                nes=float(scores[position]),
                annotation=annotations[position],
                leading_edge=ranked[edge],
                rank_at_max=last_rank,
                is_misaligned=source != position,
            )
            for position, source, (edge, last_rank) in zip(positions, sources, edges, strict=True)
        ]

    def _get_annotation(self, row: int | None) -> Annotation:
        if row is None:
            return NO_ANNOTATION
        return Annotation(float(self._qvalues[row]), float(self._identities[row]), self._descriptions[row])

    def _get_sort_key(self, annotation: Annotation, motif: str) -> tuple[float, float, str]:
        """Return the key of pySCENIC's row order: annotations from worst to best, and then the unannotated motifs."""
        evidence = (math.inf, 0.0) if annotation is NO_ANNOTATION else (-annotation.qvalue, annotation.identity)
        return *evidence, motif if self._breaks_ties_by_name else ""
