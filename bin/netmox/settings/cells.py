"""Options for reading, filtering, normalising and grouping cells."""

from typing import Literal

from netmox.settings.base import Names, Section, Sections, define_option
from netmox.settings.pseudotime import PseudotimeSettings
from netmox.settings.study import DesignSettings, SampleSettings


class ReadSettings(Section):
    title = "Reading matrices"
    layer: str = define_option(
        "", "Matrix to read: X, raw or a layer's name. If unset, the least processed with all genes.", pyscenic="X"
    )
    values: Literal["auto", "counts", "linear", "log"] = define_option(
        "auto", "Scale of the matrix values: counts, linear (TPM, FPKM, fractional counts) or log."
    )
    genes_in: Literal["auto", "rows", "columns"] = define_option(
        "auto", "Gene axis of a text matrix. With auto, the axis whose names include the TFs."
    )
    gene_column: str = define_option("", "Column of the gene table that holds the gene symbols.")
    matrix_genome: str = define_option("", "Genome to read from a matrix that holds several.")
    modality: str = define_option("", "Modality to read from a MuData file. If unset, the one named rna or gex.")


class GroupSettings(Section):
    title = "Groups"
    timepoint_key: str = define_option("", "Cell column with the timepoint, unless the samplesheet sets it.")
    group_by: Names = define_option((), "Comma-separated cell columns that also define the groups.")
    min_cells: int = define_option(
        40, "Infer no network for a group with fewer cells than this after QC.", paper=5000, ge=3
    )


class NormalisationSettings(Section):
    title = "Normalisation"
    target_sum: float = define_option(10_000, "Scale each cell to this total before log1p.", gt=0, le=1e9)
    no_normalise: bool = define_option(False, "Do not scale or log-transform the values.", pyscenic=True)

    @property
    def effective_target_sum(self) -> float | None:
        return None if self.no_normalise else self.target_sum


class CellQcSettings(Section):
    title = "Cell quality control"
    no_cell_qc: bool = define_option(False, "Skip cell QC, and remove only cells with no counts.", pyscenic=True)
    min_genes: int = define_option(200, "Remove cells with fewer detected genes than this.", ge=0)
    min_counts: int = define_option(
        0, "Remove barcodes with a lower total count. 0 estimates it for an unfiltered matrix.", paper=1, ge=0
    )
    max_genes: int = define_option(0, "Maximum detected genes per cell. 0 sets no fixed limit.", paper=5000, ge=0)
    max_genes_mads: float = define_option(
        5,
        "Remove cells over this many median absolute deviations above their sample's median of log detected genes. "
        "0 removes none.",
        paper=0,
        ge=0,
    )
    filter_annotated_cells: bool = define_option(False, "Also apply --max-genes-mads to cells with a cell type.")
    max_mito_percent: float = define_option(15, "Maximum mitochondrial percentage per cell.", ge=0, le=100)


class GeneQcSettings(Section):
    title = "Gene quality control"
    min_cells_per_gene: int = define_option(10, "Minimum cells per gene in a dataset.", pyscenic=1, ge=1)
    keep_mito_ribo: bool = define_option(False, "Keep mitochondrial and ribosomal protein genes.", pyscenic=True)


class PreprocessSettings(CellQcSettings, GeneQcSettings):
    title = "Preprocessing"
    subsample_above: int = define_option(
        0, "Subsample a dataset with more cells than this. 0 keeps every cell.", paper=150_000, ge=0
    )
    subsample_fraction: float = define_option(0.3, "Fraction of each group that subsampling keeps.", gt=0, le=1)
    subsample_seed: int = define_option(0, "Random seed for subsampling.", ge=0)
    n_hvg: int = define_option(
        3000, "Highly variable genes per dataset. The TFs are added to them. 0 keeps all genes.", pyscenic=0, ge=0
    )
    save_processed: bool = define_option(False, "Also write each dataset's processed cells as an h5ad file.")


class EmbeddingSettings(Section):
    title = "Embedding"
    embedding_key: str = define_option(
        "",
        "Embedding on which activity is shown: an entry of obsm, or UMAP for the cell columns UMAP_1 and UMAP_2. If "
        "unset, a UMAP or t-SNE of a dataset that is one file. 'none' uses no embedding.",
    )


CHECK_SECTIONS: Sections = (
    GroupSettings,
    SampleSettings,
    DesignSettings,
    PseudotimeSettings,
    ReadSettings,
    NormalisationSettings,
    CellQcSettings,
)
PREPROCESS_SECTIONS: Sections = (*CHECK_SECTIONS, GeneQcSettings, PreprocessSettings, EmbeddingSettings)
