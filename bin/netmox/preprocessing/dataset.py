"""The samples of one dataset, opened and pooled over the union of their genes."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from netmox.io.decisions import Decision, collect_decisions, log_decisions
from netmox.io.limits import require_within_limit
from netmox.io.matrix.blocks import CsrBlock, map_blocks
from netmox.io.matrix.cell_matrix import CellMatrix, open_cell_matrix
from netmox.io.matrix.value_scale import VALUE_KIND_DESCRIPTIONS, ValueKind, ValueScale
from netmox.io.samplesheet import Sample, assign_sample_names
from netmox.io.symbols import GeneSymbolResolver
from netmox.preprocessing.design import Design, build_design
from netmox.preprocessing.design_columns import find_annotated_cells
from netmox.runtime.errors import InputError
from netmox.settings.base import Options
from netmox.settings.cells import ReadSettings
from netmox.settings.study import DesignSettings

log = logging.getLogger(__name__)

type BlockFunction[R] = Callable[[CsrBlock, np.ndarray, np.ndarray], R]


@dataclass(frozen=True)
class Dataset:
    name: str
    samples: list[Sample]
    matrices: list[CellMatrix]
    kind: ValueKind
    design: Design
    genes: list[str]  # Sorted.
    gene_of_column: list[np.ndarray]  # Per sample, the index in `genes` of each of its columns.
    is_annotated: list[np.ndarray]  # Per sample, whether each cell has a cell type.
    decisions: list[Decision]  # Those about the whole dataset. Each matrix holds the ones about itself.

    @cached_property
    def is_listed(self) -> np.ndarray:
        """A samples x genes mask: whether the sample's matrix has a column for the gene."""
        is_listed = np.zeros((len(self.samples), len(self.genes)), dtype=bool)
        for row, genes in zip(is_listed, self.gene_of_column, strict=True):
            row[genes] = True
        return is_listed

    @property
    def hvg_method(self) -> str:
        """The scanpy `flavor` that selects the highly variable genes."""
        return "seurat_v3" if self.kind == "counts" else "seurat"

    def map_cells[R](
        self, sample_index: int, function: BlockFunction[R], cells: np.ndarray | None, threads: int, activity: str
    ) -> Iterator[R]:
        """Apply `map_blocks` to the `cells` (None for all) of one sample. `activity` labels the progress bar."""
        matrix, description = self.matrices[sample_index], f"{self.samples[sample_index].sample}: {activity}"
        return map_blocks(matrix, function, cell_indices=cells, threads=threads, description=description)


def open_dataset(
    samples: list[Sample], resolver: GeneSymbolResolver, options: Options, *, quiet: bool = False
) -> Dataset:
    """Read and validate everything of `samples` but the matrix values. With `quiet`, log no decisions."""
    samples, name = assign_sample_names(samples), samples[0].dataset
    matrices = [open_cell_matrix(sample.source, resolver, options[ReadSettings]) for sample in samples]
    require_within_limit("cells", sum(matrix.shape[0] for matrix in matrices), name)
    matrix_by_scale: dict[ValueScale, CellMatrix] = {}
    for matrix in matrices:
        log.log(logging.DEBUG if quiet else logging.INFO, "%s", matrix.format_summary())
        # A run's summary logs the warnings.
        log_decisions(matrix.label, [decision for decision in matrix.decisions if not (quiet or decision.is_warning)])
        if matrix.kind == "scaled":
            raise InputError(
                f"{matrix.label} holds only {VALUE_KIND_DESCRIPTIONS['scaled']}. Quality control and gene selection "
                "need counts or other unscaled values. `netmox infer` accepts scaled values."
            )
        for scale, other_matrix in matrix_by_scale.items():
            if not scale.is_poolable_with(matrix.scale):
                raise InputError(
                    f"{other_matrix.label} holds {scale.format_description()}, but {matrix.label} holds "
                    f"{matrix.scale.format_description()}. The samples of one dataset must be on the same scale."
                )
        matrix_by_scale.setdefault(matrix.scale, matrix)
    with collect_decisions() as decisions:
        design, key = build_design(samples, matrices, options), options[DesignSettings].cell_type_key
        is_annotated = [find_annotated_cells(sample, design.cell_tables[i], key) for i, sample in enumerate(samples)]
    log_decisions(name, [decision for decision in decisions if not (quiet or decision.is_warning)])
    sample_genes = _unify_gene_names(matrices, resolver)
    genes = sorted({gene for names in sample_genes for gene in names})
    index_of_gene = {gene: index for index, gene in enumerate(genes)}
    columns = [np.array([index_of_gene[gene] for gene in names], np.uint32) for names in sample_genes]
    return Dataset(name, samples, matrices, matrices[0].kind, design, genes, columns, is_annotated, decisions)


def _unify_gene_names(matrices: list[CellMatrix], resolver: GeneSymbolResolver) -> list[list[str]]:
    """Return each matrix's genes as the first matrix that lists them spells them: SEPTIN8 and Sept8 are one gene."""
    name_by_symbol: dict[str, str] = {}
    sample_genes = []
    for matrix in matrices:
        used_names, names = set(matrix.genes), []
        for name, symbol in zip(matrix.genes, resolver.resolve_symbols(matrix.genes), strict=True):
            first_name = name_by_symbol.setdefault(symbol.upper(), name)
            names.append(name if first_name in used_names else first_name)
            used_names.add(names[-1])
        sample_genes.append(names)
    return sample_genes
