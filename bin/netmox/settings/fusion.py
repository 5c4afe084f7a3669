"""Options of `fusion`, and of the evidence files that users supply to it."""

from typing import Any

from netmox.settings.base import Section, Source, define_file_option, define_option


class EvidenceSettings(Section):
    title = "Your own evidence"
    evidence: Source = define_file_option(
        "TF-gene pairs for fusion to favour: a table of source, target and any score, or CellOracle's base GRN."
    )
    evidence_column: str = define_option("", "Score column of --evidence, if it has several numeric columns.")
    open_chromatin: Source = define_file_option(
        "ATAC peaks: BED, or counts in a 10x h5, h5mu or h5ad file. With a genome, they are scanned for motifs.",
        takes_anndata=True,
    )
    peak_gene_links: Source = define_file_option(
        "Links from peaks to genes: an ABC, ENCODE-rE2G or Cicero table, or pairs of peak and gene."
    )
    link_column: str = define_option(
        "", "Score column of --peak-gene-links, or none. If unset, the tool's usual score."
    )
    link_distance: int = define_option(
        100_000, "Maximum distance in bases from a start site to a peak that is linked by distance.", ge=0, le=1_000_000
    )
    start_sites: Source = define_file_option("Transcription start sites as BED or GTF, if the references have none.")
    open_distance: int = define_option(
        1000, "Distance in bases to the nearest peak at which a promoter's openness halves.", ge=1, le=1_000_000
    )

    @property
    def has_peaks(self) -> bool:
        return bool(self.open_chromatin or self.peak_gene_links)


def _define_weight(default: float, term: str) -> Any:
    return define_option(default, f"Weight of {term}.", ge=0, le=100)


class FusionSettings(Section):
    title = "Fusion"
    fusion_max_fdr: float = define_option(0.05, "Maximum false discovery rate of an edge's correlation.", gt=0, le=1)
    fusion_repression: float = define_option(0.25, "Factor applied to |r| of a negative correlation.", ge=0, le=1)
    fusion_correlation: float = _define_weight(0.75, "the correlation of TF and target")
    fusion_abundance: float = _define_weight(0.5, "the target's mean expression")
    fusion_motif: float = _define_weight(0.75, "the TF's motif in the target's promoters")
    fusion_enrichment: float = _define_weight(0.75, "the motif's enrichment among the TF's most correlated genes")
    fusion_crowding: float = _define_weight(0.5, "the penalty on an edge's rank among the edges of its TF")
    fusion_partners: float = _define_weight(0.5, "the target's correlation with the TF's interaction partners")
    fusion_tf_degree: float = _define_weight(3, "the TF's number of protein interactions")
    fusion_target_degree: float = _define_weight(1, "the target's number of protein interactions, if it is a TF")
    fusion_specificity: float = _define_weight(2, "both genes' expression in a group, relative to its dataset")
    fusion_evidence: float = _define_weight(1, "--evidence")
    fusion_open_chromatin: float = _define_weight(2, "the openness of the target's promoters and enhancers")
    fusion_peaks: float = _define_weight(1, "the TF's motif in the peaks that are linked to the target")
