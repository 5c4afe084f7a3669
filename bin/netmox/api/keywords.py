"""The types of the public functions' `**options`. Written by `make generate`, from the settings classes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    from anndata import AnnData


class _PresetSettings(TypedDict, total=False):
    preset: Literal["default", "paper", "pyscenic"]
    """paper: the published methods' values. pyscenic: pySCENIC's. Explicit options override them. Default:
    'default'."""


class _GeneQcSettings(TypedDict, total=False):
    min_cells_per_gene: int
    """Minimum cells per gene in a dataset. Default: 10."""
    keep_mito_ribo: bool
    """Keep mitochondrial and ribosomal protein genes. Default: False."""


class _RegulonSizeSettings(TypedDict, total=False):
    regulon_min_targets: int
    """Minimum number of measured targets per regulon. Default: 10."""


class _SampleSettings(TypedDict, total=False):
    sample_key: str | None
    """Cell column that names the replicates, such as donors. Correlations are centred within them. If unset, the
    samplesheet's `sample` or a column such as donor. 'none' treats all cells as one sample."""


class _CorrelationSettings(TypedDict, total=False):
    min_detected: int
    """Minimum number of a group's cells that detect a gene, capped at a quarter of the group. Default: 30."""
    plain_correlation: bool
    """Correlate without correcting for sequencing depth and samples, both of which then cause false edges. Default:
    False."""


class _MotifSettings(TypedDict, total=False):
    motif_pseudocount: float
    """Pseudocount added to each base probability. Default: 1e-06."""
    motif_background: float
    """Background probability of each base. Default: 0.25."""
    motif_names: Literal["loose", "exact"]
    """Matching of motif names to TFs. loose ignores case and splits dimers such as FOS::JUN. Default: 'loose'."""


class _EvidenceSettings(TypedDict, total=False):
    evidence: str | Path | None
    """TF-gene pairs for fusion to favour: a table of source, target and any score, or CellOracle's base GRN."""
    evidence_column: str | None
    """Score column of evidence, if it has several numeric columns."""
    open_chromatin: str | Path | AnnData | None
    """ATAC peaks: BED, or counts in a 10x h5, h5mu or h5ad file. With a genome, they are scanned for motifs."""
    peak_gene_links: str | Path | None
    """Links from peaks to genes: an ABC, ENCODE-rE2G or Cicero table, or pairs of peak and gene."""
    link_column: str | None
    """Score column of peak_gene_links, or none. If unset, the tool's usual score."""
    link_distance: int
    """Maximum distance in bases from a start site to a peak that is linked by distance. Default: 100000."""
    start_sites: str | Path | None
    """Transcription start sites as BED or GTF, if the references have none."""
    open_distance: int
    """Distance in bases to the nearest peak at which a promoter's openness halves. Default: 1000."""


class _GenomeSettings(TypedDict, total=False):
    genome: str | Path | None
    """Genome as FASTA, for the sequences of promoters and of open-chromatin peaks."""


class _AucellSettings(TypedDict, total=False):
    auc_threshold: float
    """Fraction of each cell's top genes that AUCell counts. Default: 0.05."""
    aucell_unweighted: bool
    """Give all genes of a regulon the same weight. Default: False."""


class _RunSettings(TypedDict, total=False):
    methods: str | Sequence[str]
    """Methods to run, separated by commas, or all. With none, a run has regulons and their activity but no network.
    Default: ('aenetmox', 'fusion', 'fusion_local')."""
    networks_only: bool
    """Stop after the groups' networks and their QC tables: no evaluation, analyses or report. Default: False."""
    independent_groups: bool
    """Run fusion on each group's cells alone, without the edges that its dataset supports. Default: False."""


class _SourceSettings(TypedDict, total=False):
    species: str
    """Species of the cells. human and mouse have default sources; any other needs files. Default: 'human'."""
    no_download: bool
    """Use no default database and send no network request. Default: False."""
    databases: str | Sequence[str] | None
    """Databases to download in addition to the defaults, such as remap or collectri."""
    skip_databases: str | Sequence[str] | None
    """Default databases to omit, such as kegg."""
    paper_databases: bool
    """Add KnockTF (1 GB) to the default databases, and use JASPAR 2024. Default: False."""
    mirror: str | None
    """URL or directory with the databases' files, used instead of the providers."""
    download_retries: int
    """Retries per URL after a connection error, timeout, truncated transfer or HTTP 429 or 5xx. Default: 3."""
    download_timeout: float
    """HTTP read timeout in seconds. If set, also the connect timeout (15 s). Default: 120."""
    download_time_limit: float
    """Maximum seconds per source, including retries. Default: 7200."""
    tfs: str | Path | None
    """TF list: one symbol per line, or a table with a header such as Symbol or TF."""
    motifs: str | Path | None
    """Motifs in JASPAR, MEME, TRANSFAC, HOMER or CIS-BP format."""
    motif_tfs: str | Path | None
    """Table of motif IDs and their TFs, for motifs that are not named after them."""
    promoters: str | Path | None
    """Promoters as FASTA (named GENE or GENE_1, GENE_2, ...), or TSSs as BED."""
    gtf: str | Path | None
    """Gene annotation as GTF, to locate promoters and map ChIP-seq peaks to genes."""
    ppi: str | Path | None
    """Protein interactions: STRING's protein.links file, or a table of symbol pairs."""
    ppi_info: str | Path | None
    """STRING's protein.info file, which maps its protein IDs to symbols."""
    aliases: str | Path | None
    """Table of former symbols and Ensembl IDs, each with its current symbol."""
    cistarget: str | Path | Sequence[str | Path] | None
    """cisTarget rankings as Feather, for scenic. May be repeated."""
    motif_annotations: str | Path | None
    """Motif-to-TF annotation table (.tbl) of the cisTarget rankings."""
    validation: str | Path | Sequence[str | Path] | None
    """Known TF-target pairs to evaluate against. May be repeated."""
    chip: str | Path | Sequence[str | Path] | None
    """ChIP-seq evidence: TF-target pairs, or peaks as BED. May be repeated."""
    gene_sets: str | Path | Sequence[str | Path] | None
    """Gene sets as GMT, for enrichment. May be repeated."""
    promoter_upstream: int
    """Promoter bases upstream of the TSS. Default: 499."""
    promoter_downstream: int
    """Promoter bases downstream of the TSS. Default: 100."""
    peak_distance: int
    """Maximum bases from a ChIP-seq peak to a target's TSS. Default: 1000."""
    dorothea_levels: str | Sequence[str]
    """DoRothEA confidence levels to keep. Default: ('A', 'B', 'C')."""
    knocktf_min_log2fc: float
    """Minimum absolute log2 fold change of a KnockTF target. Default: 0.58."""


class _GroupSettings(TypedDict, total=False):
    timepoint_key: str | None
    """Cell column with the timepoint, unless the samplesheet sets it."""
    group_by: str | Sequence[str] | None
    """Comma-separated cell columns that also define the groups."""
    min_cells: int
    """Infer no network for a group with fewer cells than this after QC. Default: 40."""


class _DesignSettings(TypedDict, total=False):
    batch_key: str | None
    """Cell column of technical batches, within which correlations are centred."""
    cell_type_key: str | None
    """Cell column of cell types, so that comparisons adjust for composition. If unset, a column with a standard name
    such as cell_type. 'none' uses no column."""
    subset: str | None
    """Cells to keep: COLUMN=A, COLUMN=A|B or COLUMN!=A. Join conditions with ;."""
    contrast: str | None
    """COLUMN:REFERENCE. Compare each other value with the reference, within the other grouping columns."""


class _PseudotimeSettings(TypedDict, total=False):
    pseudotime_key: str | Sequence[str] | None
    """Cell columns with pseudotime, one per branch. By default, columns named like pseudotime or PseudoTime1."""
    pseudotime_root: str | None
    """Compute diffusion pseudotime from this root: a barcode, or COLUMN=VALUE to select cells."""


class _ReadSettings(TypedDict, total=False):
    layer: str | None
    """Matrix to read: X, raw or a layer's name. If unset, the least processed with all genes."""
    values: Literal["auto", "counts", "linear", "log"]
    """Scale of the matrix values: counts, linear (TPM, FPKM, fractional counts) or log. Default: 'auto'."""
    genes_in: Literal["auto", "rows", "columns"]
    """Gene axis of a text matrix. With auto, the axis whose names include the TFs. Default: 'auto'."""
    gene_column: str | None
    """Column of the gene table that holds the gene symbols."""
    matrix_genome: str | None
    """Genome to read from a matrix that holds several."""
    modality: str | None
    """Modality to read from a MuData file. If unset, the one named rna or gex."""


class _NormalisationSettings(TypedDict, total=False):
    target_sum: float
    """Scale each cell to this total before log1p. Default: 10000."""
    no_normalise: bool
    """Do not scale or log-transform the values. Default: False."""


class _CellQcSettings(TypedDict, total=False):
    no_cell_qc: bool
    """Skip cell QC, and remove only cells with no counts. Default: False."""
    min_genes: int
    """Remove cells with fewer detected genes than this. Default: 200."""
    min_counts: int
    """Remove barcodes with a lower total count. 0 estimates it for an unfiltered matrix. Default: 0."""
    max_genes: int
    """Maximum detected genes per cell. 0 sets no fixed limit. Default: 0."""
    max_genes_mads: float
    """Remove cells over this many median absolute deviations above their sample's median of log detected genes. 0
    removes none. Default: 5."""
    filter_annotated_cells: bool
    """Also apply max_genes_mads to cells with a cell type. Default: False."""
    max_mito_percent: float
    """Maximum mitochondrial percentage per cell. Default: 15."""


class _PreprocessSettings(TypedDict, total=False):
    subsample_above: int
    """Subsample a dataset with more cells than this. 0 keeps every cell. Default: 0."""
    subsample_fraction: float
    """Fraction of each group that subsampling keeps. Default: 0.3."""
    subsample_seed: int
    """Random seed for subsampling. Default: 0."""
    n_hvg: int
    """Highly variable genes per dataset. The TFs are added to them. 0 keeps all genes. Default: 3000."""
    save_processed: bool
    """Also write each dataset's processed cells as an h5ad file. Default: False."""


class _EmbeddingSettings(TypedDict, total=False):
    embedding_key: str | None
    """Embedding on which activity is shown: an entry of obsm, or UMAP for the cell columns UMAP_1 and UMAP_2. If unset,
    a UMAP or t-SNE of a dataset that is one file. 'none' uses no embedding."""


class _PpiSettings(TypedDict, total=False):
    ppi_min_score: int
    """Minimum score of an interaction, on STRING's scale. Default: 700."""


class _NetworkSettings(TypedDict, total=False):
    max_edges: int
    """Maximum number of published edges per network. Default: 50000."""


class _CandidateSettings(TypedDict, total=False):
    min_correlation: float
    """Minimum absolute correlation of a candidate edge. Default: 0.2."""
    max_fdr: float
    """Maximum false discovery rate of a candidate edge. Default: 0.05."""
    motif_weight: float
    """Weight of the motif score against |r| in S_plaus. Default: 0.4."""
    cv_weight: float
    """Weight of the TF's CV against S_plaus in S_dyn. Default: 0.5."""
    max_candidates: int
    """Maximum number of candidate edges, selected by S_dyn. Default: 5000."""
    max_targets: int
    """Maximum edges per TF when there are too many candidates. Default: 50."""
    min_candidates: int
    """Exceed the limit per TF to keep at least this many candidates. Default: 1000."""
    when_no_candidates: Literal["empty", "all-pairs"]
    """With no candidate edge, write an empty table or filter all TF-gene pairs. Default: 'empty'."""


class _SeedSettings(TypedDict, total=False):
    seed: int
    """Random seed of the inference methods. Default: 0."""


class _AutoencoderSettings(TypedDict, total=False):
    seeds: int
    """Number of autoencoders whose edge ranks are averaged. Default: 8."""
    hidden_layers: int | str | Sequence[int]
    """Widths of the encoder's hidden layers. The decoder mirrors them. Default: (64, 32, 16)."""
    bottleneck: int
    """Dimension of the autoencoder's latent space. Default: 8."""
    dropout: float
    """Dropout rate of each hidden layer. Default: 0.2."""
    epochs: int
    """Number of training epochs over the candidate edges. Default: 100."""
    batch_size: int
    """Number of edges per training step. Default: 256."""
    learning_rate: float
    """Learning rate of the autoencoder's Adam optimiser. Default: 0.001."""


class _FusionSettings(TypedDict, total=False):
    fusion_max_fdr: float
    """Maximum false discovery rate of an edge's correlation. Default: 0.05."""
    fusion_repression: float
    """Factor applied to |r| of a negative correlation. Default: 0.25."""
    fusion_correlation: float
    """Weight of the correlation of TF and target. Default: 0.75."""
    fusion_abundance: float
    """Weight of the target's mean expression. Default: 0.5."""
    fusion_motif: float
    """Weight of the TF's motif in the target's promoters. Default: 0.75."""
    fusion_enrichment: float
    """Weight of the motif's enrichment among the TF's most correlated genes. Default: 0.75."""
    fusion_crowding: float
    """Weight of the penalty on an edge's rank among the edges of its TF. Default: 0.5."""
    fusion_partners: float
    """Weight of the target's correlation with the TF's interaction partners. Default: 0.5."""
    fusion_tf_degree: float
    """Weight of the TF's number of protein interactions. Default: 3."""
    fusion_target_degree: float
    """Weight of the target's number of protein interactions, if it is a TF. Default: 1."""
    fusion_specificity: float
    """Weight of both genes' expression in a group, relative to its dataset. Default: 2."""
    fusion_evidence: float
    """Weight of evidence. Default: 1."""
    fusion_open_chromatin: float
    """Weight of the openness of the target's promoters and enhancers. Default: 2."""
    fusion_peaks: float
    """Weight of the TF's motif in the peaks that are linked to the target. Default: 1."""


class _ClrSettings(TypedDict, total=False):
    clr_bins: int
    """Maximum number of expression bins per gene. Default: 10."""
    clr_binning: Literal["frequency", "width"]
    """Bins of equal frequency, which keep tied values together, or of equal width. Default: 'frequency'."""
    clr_context: Literal["genes", "regulators"]
    """A target's background: its mutual information with all genes or, faster, with the regulators. Default:
    'genes'."""


class _Grnboost2Settings(TypedDict, total=False):
    grnboost2_learning_rate: float
    """Shrinkage factor of each tree's prediction. Default: 0.01."""
    grnboost2_max_trees: int
    """Maximum number of trees per target. Default: 5000."""
    grnboost2_max_depth: int
    """Maximum depth of a tree. Default: 3."""
    grnboost2_max_features: float
    """Fraction of the regulators sampled per split. Default: 0.1."""
    grnboost2_subsample: float
    """Fraction of the cells sampled per tree. 1 disables early stopping. Default: 0.9."""
    grnboost2_stop_window: int
    """Stop when the mean out-of-bag improvement of this many consecutive trees is negative. Default: 25."""


class _Genie3Settings(TypedDict, total=False):
    genie3_trees: int
    """Number of trees per target gene. Default: 1000."""
    genie3_max_cells: int
    """Maximum bootstrap sample size per tree, in cells. Default: 2000."""


class _PpcorSettings(TypedDict, total=False):
    ppcor_max_p: float
    """Maximum p-value of a reported partial correlation. Default: 0.01."""
    ppcor_shrink: bool
    """Shrink the correlations and keep every pair. Always done unless cells outnumber genes. Default: False."""


class _BranchSettings(TypedDict, total=False):
    branch_max_cells: int
    """Maximum cells per branch. A larger branch is subsampled evenly along pseudotime. Default: 2000."""


class _LeapSettings(TypedDict, total=False):
    leap_max_lag: float
    """Maximum lag, as a fraction of the cells in a branch. Default: 0.33."""


class _ScodeSettings(TypedDict, total=False):
    scode_dimensions: int
    """Number of exponential basis functions. Default: 10."""
    scode_iterations: int
    """Number of random search iterations per fit. Default: 1000."""
    scode_repeats: int
    """Number of independent fits to average. Default: 6."""


class _SinceritiesSettings(TypedDict, total=False):
    sincerities_bins: int
    """Number of quantile bins of pseudotime. Default: 10."""


class _GrisliSettings(TypedDict, total=False):
    grisli_splits: int
    """Number of random splits of the cells into two halves. Default: 1500."""
    grisli_steps: int
    """Number of steps along each lasso path. Default: 10."""
    grisli_least_weight: float
    """Minimum random weight of a regulator in a lasso fit. Default: 0."""
    grisli_score: Literal["area", "released"]
    """Scoring rule: area favours regulators that enter the lasso early, released those of middle rank. Default:
    'area'."""


class _SingeSettings(TypedDict, total=False):
    singe_penalty: float
    """L1 penalty of the lasso. Default: 0.01."""
    singe_lags: int
    """Number of evenly spaced lags. Default: 2."""
    singe_longest_lag: float
    """Longest lag, in percent of a branch's pseudotime range. Default: 6."""
    singe_kernel_width: float
    """Width w of the smoothing kernel exp(-dt^2 / w). Default: 0.5."""


class _ScribeSettings(TypedDict, total=False):
    scribe_delays: int | str | Sequence[int]
    """Delays from a regulator to its target, in cells. Each pair uses its best delay. Default: (5,)."""
    scribe_uniformise: bool
    """Weight cells by inverse density in the conditioned estimate too. Default: False."""
    scribe_neighbours: int
    """Number of nearest neighbours in the information estimate. Default: 5."""


class _BlendSettings(TypedDict, total=False):
    consensus_diffusion: float
    """Weight of shared neighbours in the score. 0 ranks by a pair's direct evidence only. Default: 0.75."""


class _ArboretoSettings(TypedDict, total=False):
    scenic_python: str | None
    """Python interpreter that has pySCENIC 0.12.1. Containers need none."""


class _ScenicSettings(TypedDict, total=False):
    scenic_adjacencies: Literal["grnboost2", "arboreto"]
    """Method whose network SCENIC prunes. Default: 'grnboost2'."""
    scenic_implementation: Literal["netmox", "pyscenic"]
    """Code that builds and prunes the modules. pyscenic needs its own environment. Default: 'netmox'."""
    scenic_quantiles: float | str | Sequence[float]
    """Build modules of edges above these importance quantiles. Default: (0.75, 0.9)."""
    scenic_top_targets: int | str | Sequence[int]
    """Build modules of each TF's top N targets. Default: (50,)."""
    scenic_top_regulators: int | str | Sequence[int]
    """Build modules from each target's top N regulators. Default: (5, 10, 50)."""
    scenic_min_genes: int
    """Minimum number of genes in a module. Default: 20."""
    scenic_min_correlation: float
    """A module's edges must have |r| above this value. Default: 0.03."""
    scenic_repressors: bool
    """Also build modules of negatively correlated targets. Default: False."""
    scenic_rank_threshold: int
    """Maximum rank of a regulon's target in a motif's gene ranking. Default: 1500."""
    scenic_motif_auc_threshold: float
    """Fraction of a motif's gene ranking in which a module's enrichment is measured. Default: 0.05."""
    scenic_nes_threshold: float
    """Minimum normalised enrichment score (NES) of a motif. Default: 3.0."""
    scenic_realign_motifs: bool
    """Fix pySCENIC 0.12.1 taking a regulon's targets from another enriched motif. Default: True."""
    scenic_aucell_threshold: float
    """Fraction of a cell's top genes used by AUCell. Default: 0.05."""


class _AggregateSettings(TypedDict, total=False):
    aggregate: str | Sequence[str] | None
    """Also combine each group's networks: any of consensus, muxgrn, coffee and zmean, separated by commas."""


class _CoffeeSettings(TypedDict, total=False):
    coffee_cut: bool
    """Truncate every edge list to the shortest one's length, as COFFEE does. Default: False."""


class _ZmeanSettings(TypedDict, total=False):
    zmean_scope: Literal["gene", "network"]
    """Standardise weights per gene, as CLR does, or over the whole network. Default: 'gene'."""


class _MuxgrnSettings(TypedDict, total=False):
    muxgrn_decoder: Literal["inner", "biaffine"]
    """inner: the paper's undirected inner-product decoder. biaffine: a directed decoder. Default: 'inner'."""
    muxgrn_density: float
    """Top fraction of all pairs that each layer keeps. Default: 0.02."""
    muxgrn_epochs: int
    """Number of training steps, each on all edges. Default: 200."""


class _EvaluationSettings(TypedDict, total=False):
    top_k: int | str | Sequence[int]
    """Comma-separated numbers of top edges to score. Default: (10, 50, 100, 500)."""
    control_bins: int
    """Number of expression bins that match random targets. Default: 20."""
    control_draws: int
    """Number of random target draws for the interval. Default: 1000."""
    control_seed: int
    """Random seed of the random target control. Default: 0."""


class _ComparisonSettings(TypedDict, total=False):
    comparison_unit: Literal["dataset", "group"]
    """Unit of replication in comparisons.tsv. Use group only for independent groups. Default: 'dataset'."""


class _RegulonSettings(TypedDict, total=False):
    regulons: str | Path | None
    """Regulons to score instead of inferred ones: an edge table, GMT, JSON or pySCENIC's ctx table."""
    regulon_tfs_per_target: int
    """Maximum number of inferred regulons per target gene. Default: 25."""
    regulon_max_targets: int
    """Maximum number of targets per inferred regulon. Default: 50."""


class _AnalysisSettings(TypedDict, total=False):
    analysis_edges: int
    """Number of top edges per network in the analyses and exports. Default: 500."""
    hub_min_targets: int
    """Minimum number of targets of a hub TF. Default: 3."""
    hub_min_share: float
    """Minimum targets of a hub, as a fraction of the top TF's. Default: 0.15."""
    hub_elbow_from: int
    """Minimum number of hubs kept by the elbow cut, if enough qualify. Default: 5."""
    hub_elbow_to: int
    """Maximum number of hubs kept by the elbow cut, excluding ties. Default: 12."""
    enrichment_min_genes: int
    """Minimum size of a tested gene set, and of a TF's targets. Default: 5."""
    enrichment_max_genes: int
    """Maximum number of analysed genes in a tested gene set. Default: 500."""
    enrichment_fdr: float
    """False discovery rate of gene set enrichment. Default: 0.05."""


class _EdgeListSettings(TypedDict, total=False):
    score_column: str | None
    """Column to rank by: a name, a 1-based number if there is no header, or none."""
    rank_by: Literal["auto", "magnitude", "highest", "lowest", "row"]
    """Sort order. auto ranks the largest magnitude first, but the lowest rank, p-value or FDR. Default: 'auto'."""
    evidence_column: str | None
    """Score column of evidence, or none. A score of 0 is no evidence."""
    beeline: bool
    """Add BEELINE's AUPRC, AUROC and early precision ratio. Default: False."""


class _BeelineSettings(TypedDict, total=False):
    beeline_genes: int | str | Sequence[int] | None
    """Numbers of non-TF genes to select by GeneOrdering.csv, such as 500,1000. By default, all genes are used."""
    beeline_tfs: str | Path | None
    """TF list for beeline_genes. It does not restrict the regulators."""
    beeline_truth: str | Path | Sequence[str | Path] | None
    """Additional ground truth for every dataset. May be repeated."""


class _GridSettings(TypedDict, total=False):
    grid_methods: str | Sequence[str]
    """Method names, or classical, neural or all. Default: ('classical',)."""
    grid_families: str | Sequence[str]
    """Graph families, among BN, CRNA, FW, GCN, GRN, IN, LN, MMO, RNLO, SN and VN. Default: ('BN', 'GRN', 'VN')."""
    grid_nodes: int | str | Sequence[int]
    """Node counts of the graphs. Default: (15,)."""
    grid_replicates: int
    """Number of graphs per family and node count. Default: 3."""
    grid_dynamics: str | Sequence[str]
    """Dynamical systems to simulate. Default: ('springs', 'netsims')."""
    grid_noise: float | str | Sequence[float]
    """Observation noise levels. 0: no noise. Default: (0,)."""
    grid_fractions: float | str | Sequence[float]
    """Fractions of the trajectories to use. Default: (1,)."""
    grid_lengths: int | str | Sequence[int] | None
    """Maximum numbers of time points per trajectory. Unset: all."""
    grid_seeds: int
    """Number of seeds per stochastic method, counted up from seed. Default: 1."""
    grid_simulation_seed: int
    """Random seed of the graphs and trajectories. Default: 42."""
    grid_data: str | Path | None
    """Directory of StructInfer, EMT or NetSim files that replace simulations."""


class _SplitSettings(TypedDict, total=False):
    train_trajectories: int
    """Training trajectories, of 49 time points each. Default: 8000."""
    valid_trajectories: int
    """Validation trajectories, of 49 time points each. Default: 2000."""
    test_trajectories: int
    """Test trajectories, of 99 time points each. Default: 2000."""


class _ClassicalSettings(TypedDict, total=False):
    max_transitions: int
    """Maximum number of time steps that Scribe, dynGENIE3 and XGBGRN sample at random. 0: all. Default: 5000."""
    tigress_splits: int
    """Number of random splits of the samples into halves. Default: 500."""
    dyngenie3_trees: int
    """Number of trees per target. Default: 100."""
    xgbgrn_trees: int
    """Number of boosting rounds per target. Default: 100."""


class _NeuralTrainingSettings(TypedDict, total=False):
    neural_width: int
    """Width of the hidden layers. Default: 32."""
    neural_steps: int
    """Stop after the epoch that reaches this many gradient steps. 0: no limit. Default: 2000."""
    neural_epochs: int
    """Maximum number of epochs. 0: the method's published number. Default: 0."""
    neural_pass_steps: int
    """Batches per training pass. 0: enough to cover the training trajectories. Default: 50."""
    neural_batch_size: int
    """Trajectories per batch. 0: the method's published number. Default: 16."""
    neural_batch_pairs: int
    """Maximum number of node pairs per batch. Default: 2000."""
    neural_length: int
    """Cut longer trajectories into segments of this many time points. Default: 49."""
    neural_window: int
    """Length in time steps of the random window on which the decoder trains. 0: all. Default: 8."""
    neural_rollout: int
    """Number of steps that NRI, ACD and MPM predict from each observed state. Default: 2."""
    neural_learning_rate: float
    """Adam's learning rate. 0: the method's published rate. Default: 0.005."""
    neural_validation: int
    """Maximum number of validation trajectories, which select the best epoch. Default: 64."""
    neural_scaling: Literal["change", "range"]
    """Scale each feature by its RMS change per time step, or by its range. Default: 'change'."""
    mpm_output: Literal["normalised", "plain"]
    """Whether a batch norm follows the GRUs of MPM's encoder. Default: 'normalised'."""


class _IsidgSettings(TypedDict, total=False):
    isidg_warm_up: int
    """Epochs on the full graph, before pairs are masked. Default: 10."""
    isidg_max_passes: int
    """Maximum training passes per epoch after the warm-up. Default: 2."""
    isidg_threshold: float
    """Edge probability below which a pair is masked. Default: 0.15."""
    isidg_dropout: float
    """Dropout rate in the encoder and the decoder. Default: 0."""
    rcsi_layers: int
    """Number of reservoir layers. Default: 5."""
    rcsi_units: int
    """Number of units per reservoir layer. Default: 20."""
    rcsi_readout_rounds: int
    """Rounds per epoch that train only the read-out layer. Default: 1."""
    rcsi_bilevel_rounds: int
    """Rounds per epoch of bi-level optimisation. Default: 1."""
    rcsi_round_steps: int
    """Batches per round. 0: enough to cover the training trajectories. Default: 25."""
    rcsi_learning_rate: float
    """Adam's learning rate in bi-level steps. Default: 0.0005."""
    rcsi_inner_steps: int
    """Look-ahead steps per bi-level step. 0: minimise the reservoir's objective directly. Default: 3."""


class _SystemSettings(TypedDict, total=False):
    family: Literal["BN", "CRNA", "FW", "GCN", "GRN", "IN", "LN", "MMO", "RNLO", "SN", "VN"]
    """Graph family. Default: 'BN'."""
    nodes: int
    """Number of nodes in the graph. Default: 15."""
    replicate: int
    """Index, from 1, among the family's accepted graphs. Default: 1."""
    dynamics: Literal["springs", "netsims"]
    """springs: masses coupled by springs. netsims: a linear system. Default: 'springs'."""
    noise: float
    """Observation noise level. StructInfer uses 1 to 5. Default: 0."""
    seed: int
    """Random seed of the graph and the trajectories. Default: 42."""


class InferRegulonsOptions(
    _PresetSettings,
    _GeneQcSettings,
    _RegulonSizeSettings,
    _SampleSettings,
    _CorrelationSettings,
    _MotifSettings,
    _EvidenceSettings,
    _GenomeSettings,
    total=False,
):
    layer: str | None
    """Matrix to read: X, raw or a layer's name. If unset, the least processed with all genes."""
    values: Literal["auto", "counts", "linear", "log"]
    """Scale of the matrix values: counts, linear (TPM, FPKM, fractional counts) or log. Default: 'auto'."""
    gene_column: str | None
    """Column of the gene table that holds the gene symbols."""
    matrix_genome: str | None
    """Genome to read from a matrix that holds several."""
    target_sum: float
    """Scale each cell to this total before log1p. Default: 10000."""
    regulon_tfs_per_target: int
    """Maximum number of inferred regulons per target gene. Default: 25."""
    regulon_max_targets: int
    """Maximum number of targets per inferred regulon. Default: 50."""
    batch_key: str | None
    """Cell column of technical batches, within which correlations are centred."""
    contrast: str | None
    """COLUMN:REFERENCE. Compare each other value with the reference, within the other grouping columns."""
    timepoint_key: str | None
    """Cell column with the timepoint, unless the samplesheet sets it."""
    group_by: str | Sequence[str] | None
    """Comma-separated cell columns that also define the groups."""
    fusion_max_fdr: float
    """Maximum false discovery rate of an edge's correlation. Default: 0.05."""
    fusion_correlation: float
    """Weight of the correlation of TF and target. Default: 0.75."""
    fusion_abundance: float
    """Weight of the target's mean expression. Default: 0.5."""
    fusion_motif: float
    """Weight of the TF's motif in the target's promoters. Default: 0.75."""
    fusion_enrichment: float
    """Weight of the motif's enrichment among the TF's most correlated genes. Default: 0.75."""
    fusion_evidence: float
    """Weight of evidence. Default: 1."""
    fusion_open_chromatin: float
    """Weight of the openness of the target's promoters and enhancers. Default: 2."""
    fusion_peaks: float
    """Weight of the TF's motif in the peaks that are linked to the target. Default: 1."""


class ScoreRegulonsOptions(_PresetSettings, _GeneQcSettings, _RegulonSizeSettings, _AucellSettings, total=False):
    layer: str | None
    """Matrix to read: X, raw or a layer's name. If unset, the least processed with all genes."""
    values: Literal["auto", "counts", "linear", "log"]
    """Scale of the matrix values: counts, linear (TPM, FPKM, fractional counts) or log. Default: 'auto'."""
    gene_column: str | None
    """Column of the gene table that holds the gene symbols."""
    matrix_genome: str | None
    """Genome to read from a matrix that holds several."""
    target_sum: float
    """Scale each cell to this total before log1p. Default: 10000."""


class RankRegulatorsOptions(
    _PresetSettings,
    _GeneQcSettings,
    _RegulonSizeSettings,
    _SampleSettings,
    _MotifSettings,
    _GenomeSettings,
    total=False,
):
    layer: str | None
    """Matrix to read: X, raw or a layer's name. If unset, the least processed with all genes."""
    values: Literal["auto", "counts", "linear", "log"]
    """Scale of the matrix values: counts, linear (TPM, FPKM, fractional counts) or log. Default: 'auto'."""
    gene_column: str | None
    """Column of the gene table that holds the gene symbols."""
    matrix_genome: str | None
    """Genome to read from a matrix that holds several."""
    target_sum: float
    """Scale each cell to this total before log1p. Default: 10000."""
    batch_key: str | None
    """Cell column of technical batches, within which correlations are centred."""
    cell_type_key: str | None
    """Cell column of cell types, so that comparisons adjust for composition. If unset, a column with a standard name
    such as cell_type. 'none' uses no column."""
    open_chromatin: str | Path | AnnData | None
    """ATAC peaks: BED, or counts in a 10x h5, h5mu or h5ad file. With a genome, they are scanned for motifs."""
    peak_gene_links: str | Path | None
    """Links from peaks to genes: an ABC, ENCODE-rE2G or Cicero table, or pairs of peak and gene."""
    link_column: str | None
    """Score column of peak_gene_links, or none. If unset, the tool's usual score."""
    link_distance: int
    """Maximum distance in bases from a start site to a peak that is linked by distance. Default: 100000."""
    start_sites: str | Path | None
    """Transcription start sites as BED or GTF, if the references have none."""
    open_distance: int
    """Distance in bases to the nearest peak at which a promoter's openness halves. Default: 1000."""


class CompareActivityOptions(_PresetSettings, _GeneQcSettings, _RegulonSizeSettings, _SampleSettings, total=False):
    layer: str | None
    """Matrix to read: X, raw or a layer's name. If unset, the least processed with all genes."""
    values: Literal["auto", "counts", "linear", "log"]
    """Scale of the matrix values: counts, linear (TPM, FPKM, fractional counts) or log. Default: 'auto'."""
    gene_column: str | None
    """Column of the gene table that holds the gene symbols."""
    matrix_genome: str | None
    """Genome to read from a matrix that holds several."""
    target_sum: float
    """Scale each cell to this total before log1p. Default: 10000."""
    batch_key: str | None
    """Cell column of technical batches, within which correlations are centred."""
    cell_type_key: str | None
    """Cell column of cell types, so that comparisons adjust for composition. If unset, a column with a standard name
    such as cell_type. 'none' uses no column."""
    timepoint_key: str | None
    """Cell column with the timepoint, unless the samplesheet sets it."""
    group_by: str | Sequence[str] | None
    """Comma-separated cell columns that also define the groups."""


class RunOptions(
    _PresetSettings,
    _RunSettings,
    _GenomeSettings,
    _SourceSettings,
    _GroupSettings,
    _SampleSettings,
    _DesignSettings,
    _PseudotimeSettings,
    _ReadSettings,
    _NormalisationSettings,
    _CellQcSettings,
    _GeneQcSettings,
    _PreprocessSettings,
    _EmbeddingSettings,
    _MotifSettings,
    _PpiSettings,
    _EvidenceSettings,
    _CorrelationSettings,
    _NetworkSettings,
    _CandidateSettings,
    _SeedSettings,
    _AutoencoderSettings,
    _FusionSettings,
    _ClrSettings,
    _Grnboost2Settings,
    _Genie3Settings,
    _PpcorSettings,
    _BranchSettings,
    _LeapSettings,
    _ScodeSettings,
    _SinceritiesSettings,
    _GrisliSettings,
    _SingeSettings,
    _ScribeSettings,
    _BlendSettings,
    _ArboretoSettings,
    _ScenicSettings,
    _AggregateSettings,
    _CoffeeSettings,
    _ZmeanSettings,
    _MuxgrnSettings,
    _EvaluationSettings,
    _ComparisonSettings,
    _RegulonSizeSettings,
    _RegulonSettings,
    _AucellSettings,
    _AnalysisSettings,
    total=False,
):
    pass


class ReferenceOptions(_PresetSettings, _GenomeSettings, _SourceSettings, _MotifSettings, _PpiSettings, total=False):
    pass


class InferOptions(
    _PresetSettings,
    _ReadSettings,
    _NormalisationSettings,
    _SampleSettings,
    _PseudotimeSettings,
    _MotifSettings,
    _PpiSettings,
    _EvidenceSettings,
    _GenomeSettings,
    _CorrelationSettings,
    _CandidateSettings,
    _SeedSettings,
    _AutoencoderSettings,
    _FusionSettings,
    _ClrSettings,
    _Grnboost2Settings,
    _Genie3Settings,
    _PpcorSettings,
    _BranchSettings,
    _LeapSettings,
    _ScodeSettings,
    _SinceritiesSettings,
    _GrisliSettings,
    _SingeSettings,
    _ScribeSettings,
    _BlendSettings,
    _ArboretoSettings,
    _ScenicSettings,
    total=False,
):
    pass


class AggregateEdgesOptions(
    _PresetSettings,
    _BlendSettings,
    _CoffeeSettings,
    _ZmeanSettings,
    _SeedSettings,
    _MuxgrnSettings,
    total=False,
):
    pass


class EvaluateOptions(
    _PresetSettings,
    _EdgeListSettings,
    _EvaluationSettings,
    _SampleSettings,
    _ReadSettings,
    _NormalisationSettings,
    total=False,
):
    pass


class BeelineProtocolOptions(
    _PresetSettings,
    _BeelineSettings,
    _ReadSettings,
    _NormalisationSettings,
    _MotifSettings,
    _PpiSettings,
    _NetworkSettings,
    _BlendSettings,
    _CoffeeSettings,
    _ZmeanSettings,
    _SeedSettings,
    _MuxgrnSettings,
    _CandidateSettings,
    _AutoencoderSettings,
    _FusionSettings,
    _ClrSettings,
    _Grnboost2Settings,
    _Genie3Settings,
    _PpcorSettings,
    _BranchSettings,
    _LeapSettings,
    _ScodeSettings,
    _SinceritiesSettings,
    _GrisliSettings,
    _SingeSettings,
    _ScribeSettings,
    total=False,
):
    networks_only: bool
    """Stop after the groups' networks and their QC tables: no evaluation, analyses or report. Default: False."""
    independent_groups: bool
    """Run fusion on each group's cells alone, without the edges that its dataset supports. Default: False."""


class ScoreOptions(_PresetSettings, _AucellSettings, _RegulonSizeSettings, _GeneQcSettings, _ReadSettings, total=False):
    pass


class BenchmarkOptions(
    _PresetSettings,
    _GridSettings,
    _SplitSettings,
    _SeedSettings,
    _ClassicalSettings,
    _NeuralTrainingSettings,
    _IsidgSettings,
    total=False,
):
    pass


class InferTrajectoriesOptions(
    _PresetSettings,
    _SeedSettings,
    _ClassicalSettings,
    _NeuralTrainingSettings,
    _IsidgSettings,
    total=False,
):
    pass


class SimulateOptions(_PresetSettings, _SystemSettings, _SplitSettings, total=False):
    pass
