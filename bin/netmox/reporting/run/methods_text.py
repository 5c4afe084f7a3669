"""The methods section: paragraphs for a manuscript, generated from the run's manifest and tables."""

import re
from collections.abc import Iterator
from itertools import starmap

import pandas as pd

from netmox.consensus.registry import AGGREGATORS, resolve_aggregators
from netmox.io.files import open_text
from netmox.io.matrix.value_scale import VALUE_KIND_DESCRIPTIONS
from netmox.methods.registry import METHODS
from netmox.reporting.page import Block, Collapsible, Section, Table, Text
from netmox.reporting.run.formatting import format_count, join_names
from netmox.reporting.run.quality import has_mitochondrial_metric
from netmox.reporting.run.shortlist import describe_criteria
from netmox.reporting.run.view import RunView
from netmox.settings.aenetmox import CandidateSettings
from netmox.settings.base import Section as SettingsSection
from netmox.settings.base import format_option_value
from netmox.settings.fusion import FusionSettings

AENETMOX_TITLE = (
    "“AENetMoX: Fast and Precise scRNA-seq Gene Regulatory Network Inference Through Multi-Modal Feature Integration "
    "in Brain Organoids”"
)
METHOD_CITATIONS = {
    "aenetmox": AENETMOX_TITLE,
    "aemox": "an ablation from the AENetMoX paper",
    "aex": "an ablation from the AENetMoX paper",
    "clr": "Faith et al. 2007",
    "grnboost2": "Moerman et al. 2019",
    "arboreto": "Moerman et al. 2019",
    "scenic": "Aibar et al. 2017; Van de Sande et al. 2020",
    "genie3": "Huynh-Thu et al. 2010",
    "pidc": "Chan et al. 2017",
    "ppcor": "Kim 2015",
    "leap": "Specht and Li 2017",
    "scode": "Matsumoto et al. 2017",
    "sincerities": "Papili Gao et al. 2018",
    "grisli": "Aubin-Frankowski and Vert 2020",
    "singe": "Deshpande et al. 2022",
    "grnvbem": "Sanchez-Castillo et al. 2018",
    "scribe": "Qiu et al. 2020",
    "coffee": "Lodi et al. 2024",
    "muxgrn": "from the MuxGRN paper",
}
# The text cites only databases that netmox downloaded: the name of a user's file does not prove its content.
SOURCE_CITATIONS = {
    "AnimalTFDB": "Hu et al. 2019",
    "The Human Transcription Factors": "Lambert et al. 2018",
    "JASPAR": "Rauluseviciute et al. 2024",
    "JASPAR CORE vertebrates 2026": "Ovek Baydar et al. 2026",
    "EPDnew": "Meylan et al. 2020",
    "STRING": "Szklarczyk et al. 2023",
    "TRRUST": "Han et al. 2018",
    "KnockTF": "Feng et al. 2024",
    "DoRothEA": "Garcia-Alonso et al. 2019",
    "CollecTRI": "Müller-Dott et al. 2023",
    "OmniPath": "Türei et al. 2021",
    "pySCENIC": "Van de Sande et al. 2020",
    "cisTarget": "Imrichová et al. 2015",
    "v10_clust": "Bravo González-Blas et al. 2023",
    "NCBI Gene": "Brown et al. 2015",
    "UCSC": "Perez et al. 2025",
    "ReMap": "Hammal et al. 2022",
    "GENCODE": "Mudge et al. 2025",
    "Enrichr": "Kuleshov et al. 2016",
}
ROLE_DESCRIPTIONS = {
    "tfs": "TFs",
    "motifs": "motifs",
    "promoters": "promoters",
    "genome": "their sequences",
    "cistarget": "motif rankings",
    "ppi": "protein interactions",
    "aliases": "gene synonyms",
}


def build_section(run: RunView) -> Section:
    """Build the report's Methods section: paragraphs for a manuscript, the reference files and the settings."""
    sources = pd.DataFrame(
        {"role": key.partition("/")[0], "file": source.get("name"), "version": source.get("version")}
        | {"suggested citation": "; ".join(_find_citations(f"{source.get('database')} {source.get('name')}")) or None}
        | {"SHA-256 prefix": source.get("sha256", "")[:16]}
        for key, source in run.results.sources.items()
    )
    options = {"preset": run.results.manifest.get("preset", "")} | run.settings
    rows = [(name, format_option_value(tuple(x) if isinstance(x, list) else x)) for name, x in options.items()]
    settings = pd.DataFrame(rows, columns=["option", "value"])
    note = "Generated from the run's settings and results. Check it before you publish."
    if any("database" not in source for source in run.results.sources.values()):
        note += " A reference given as a file is named but not cited: the table suggests a citation from its file name."
    writers = (
        _describe_preprocessing,
        _describe_inference,
        _describe_regulons,
        _describe_ranking,
        _describe_shortlist,
        _describe_evaluation,
    )
    blocks: list[Block] = [Text(note, "note"), *(Text(text) for write in writers if (text := " ".join(write(run))))]
    blocks += [Collapsible("Reference files", [Table(sources.dropna(axis=1, how="all"))])]
    return Section("Methods", [*blocks, Collapsible("All settings", [Table(settings[settings["value"] != ""])])])


def _find_citations(title: str) -> list[str]:
    """Return the citations of the databases whose names occur in `title`."""
    return [citation for name, citation in SOURCE_CITATIONS.items() if name.lower() in title.lower()]


def _format_sources(run: RunView, role: str) -> str:
    """List the reference sources of `role`: a database with its version and citation, a user's file by its name."""
    names = []
    for source in (source for key, source in run.results.sources.items() if key.partition("/")[0] == role):
        title, version = source.get("database", ""), source.get("version", "")
        details = "; ".join(filter(None, [version, *_find_citations(f"{title} {version}")]))
        names.append(title + f" ({details})" * bool(details) if title else source.get("name", "a file"))
    return join_names(names, 20)


def _format_library_versions(run: RunView) -> str:
    if not (path := run.results.path / "pipeline_info" / "versions.yml").is_file():
        return ""
    with open_text(path) as file:
        versions = set(re.findall(r"""^ +([\w.-]+): ["']?([^"'\n]+)""", file.read(), re.MULTILINE))
    return join_names((f"{name} {version}" for name, version in sorted(versions) if name != "netmox"), 30)


def _describe_preprocessing(run: RunView) -> Iterator[str]:
    option, cells, genes = run.settings.get, run.read_table("qc/cells"), run.read_table("qc/genes")
    kinds, versions = cells["values"].unique(), _format_library_versions(run)
    software = f"netmox {run.results.manifest['netmox']}" + f" ({versions})" * bool(versions)
    yield f"{'Gene regulatory networks were inferred' if run.methods else 'Regulons were scored'} with {software}."
    values = join_names(VALUE_KIND_DESCRIPTIONS.get(kind, kind) for kind in kinds)
    yield f"The input was {format_count(cells['cells'].sum(), 'cell')}, as {values}."
    if option("subset"):
        yield f"Only cells with {option('subset')} were used."
    if option("no_cell_qc"):
        yield "Only empty cells were removed."
    else:
        rules = [f"fewer than {option('min_genes')} detected genes"]
        rules += [f"more than {option('max_genes')} genes"] * bool(option("max_genes"))
        if mads := option("max_genes_mads"):
            rules.append(f"a log number of genes over {mads:g} median absolute deviations above their sample's median")
            rules[-1] += " and no annotated cell type" * (option("filter_annotated_cells") is False)
        if has_mitochondrial_metric(genes, cells):
            rules.append(f"a mitochondrial share above {option('max_mito_percent'):g}%")
        if "empty_droplets" in cells and (droplet_count := cells["empty_droplets"].sum()):
            yield f"{format_count(droplet_count, 'barcode')} with low totals were removed as empty droplets."
        yield f"Cells were removed if they had {', or '.join(rules)}."
    if "subsampled_out" in cells and cells["subsampled_out"].any():
        fraction = option("subsample_fraction", 1)
        yield f"Datasets of over {option('subsample_above'):,} cells were subsampled to {fraction:.0%} of each group."
    yield f"This left {format_count(cells['cells_kept'].sum(), 'cell')}."
    clause = "" if option("keep_mito_ribo") else ", as were mitochondrial and ribosomal protein genes"
    yield f"Genes detected in fewer than {format_count(option('min_cells_per_gene', 0), 'cell')} were removed{clause}."
    if not option("no_normalise") and set(kinds) != {"log"}:
        subject = "Values that were not yet logarithms" if "log" in kinds else "Values"
        yield f"{subject} were scaled to {option('target_sum'):,.0f} per cell and transformed by log(1 + x)."
    if option("n_hvg"):
        flavors = {"seurat_v3": "Seurat v3; Stuart et al. 2019", "seurat": "by normalised dispersion"}
        methods = "; or ".join(flavors.get(name, name) for name in genes["hvg_method"].unique())
        yield f"Up to {option('n_hvg'):,} highly variable genes per dataset ({methods}) were analysed, with all TFs."


def _describe_inference(run: RunView) -> Iterator[str]:
    option, columns, group_count = run.settings.get, run.results.label_columns, len(run.results.groups)
    if not run.methods:
        return
    clause = f", by {join_names(columns)}" if columns else ""
    yield f"The cells formed {format_count(group_count, 'group')}{clause}."
    if skipped_count := group_count - len(run.analysed_groups):
        yield f"Of these, {skipped_count:,} had under {option('min_cells')} cells or no usable TF, and no network."
    if count := option("min_detected"):
        yield f"Within a group, a gene had to be detected in {count} cells, or in a quarter of them if that was fewer."
    if option("plain_correlation") is False:
        yield "Each gene's trend with sequencing depth was removed before correlating, within any known samples."
    if option("batch_key"):
        yield f"Correlations were centred within batches ({option('batch_key')})."
    # An aggregate's name has a suffix only if a method of the same name was also run.
    aggregates = {
        f"{name}_aggregate" if f"{name}_aggregate" in run.methods else name: AGGREGATORS[name].summary
        for name in resolve_aggregators(option("aggregate", ()))
    }
    methods = [name for name in run.methods if name in METHODS and name not in aggregates]
    yield f"Edges were ranked by {join_names((_cite_method(name, METHODS[name].summary) for name in methods), 40)}."
    yield from _describe_edge_filters(run, methods)
    if run.has_dataset_support:
        yield (
            "For fusion, a group's candidates also included the pairs correlated over all cells of its dataset, if the "
            "group expressed both genes, and their scores rose with both genes' expression relative to the dataset."
        )
    if aggregates:
        layers = join_names((name for name in methods if name not in AGGREGATORS), 40)
        yield f"The networks of {layers} were combined by {join_names(starmap(_cite_method, aggregates.items()))}."
    yield from _describe_network_sizes(run)
    methods += ["fusion_local"] * (_has_regulons(run) and not option("regulons"))
    roles = {"tfs", "aliases", *(prior for name in methods for prior in METHODS[name].input_priors)}
    roles |= {"motifs", "promoters", "genome"} if roles & {"motifs", "cistarget"} else set()
    sources = {text: _format_sources(run, role) for role, text in ROLE_DESCRIPTIONS.items() if role in roles}
    inputs = [f"{description} from {names}" for description, names in sources.items() if names]
    inputs += [f"further evidence from {file['name']}" for file in run.results.manifest.get("evidence", {}).values()]
    yield f"The analysis used {join_names(inputs)}."


def _describe_edge_filters(run: RunView, methods: list[str]) -> Iterator[str]:
    """State the thresholds that an edge of each of `methods` had to pass, where the stored settings record them."""
    option = run.settings.get
    if (names := _join_methods_with_settings(methods, FusionSettings)) and option("fusion_max_fdr"):
        yield (
            f"For {names}, an edge's correlation had to have a false discovery rate (FDR, Benjamini-Hochberg over all "
            f"TF-gene pairs) of at most {option('fusion_max_fdr'):g}."
        )
    if (names := _join_methods_with_settings(methods, CandidateSettings)) and option("max_candidates"):
        fdr = f" and an FDR of at most {option('max_fdr'):g}" if option("max_fdr", 1) < 1 else ""
        fallback = "; if no pair did, all were candidates" * (option("when_no_candidates") == "all-pairs")
        yield (
            f"For {names}, a candidate edge had to have |r| of at least {option('min_correlation'):g}{fdr}{fallback}. "
            f"If there were over {option('max_candidates'):,}, they were cut to that many at most, with up to "
            f"{option('max_targets')} per TF unless that left under {option('min_candidates'):,}."
        )
    if "ppcor" in methods and option("ppcor_max_p"):
        yield f"For ppcor, an edge had to have a p-value of at most {option('ppcor_max_p'):g}, if it could be tested."
    if "scenic" in methods and option("scenic_nes_threshold"):
        yield f"For scenic, a module's motif had to have an enrichment score of {option('scenic_nes_threshold'):g}."


def _join_methods_with_settings(methods: list[str], section: type[SettingsSection]) -> str:
    """Join the names of those `methods` whose settings include `section`."""
    return join_names(name for name in methods if issubclass(METHODS[name].settings, section))


def _describe_network_sizes(run: RunView) -> Iterator[str]:
    """State in how many groups each method found edges, and the limit on the published ones."""
    counts = (run.results.networks["edges"] > 0).groupby(run.results.networks["method"]).agg(["sum", "size"])
    methods_by_count = pd.Series(run.methods).groupby(
        [counts[name][run.methods].to_numpy() for name in counts], sort=False
    )
    clauses = [
        f"{join_names(names, 40)} found edges in {count:,} of {format_count(total, 'group')}"
        for (count, total), names in methods_by_count
    ]
    yield f"After these steps, {'; '.join(clauses)}."
    if limit := run.settings.get("max_edges"):
        yield f"At most the best {limit:,} edges of each network were written."


def _cite_method(name: str, summary: str) -> str:
    """Format the method `name` as "name (summary; citation)", with its registry `summary` in lower case."""
    summary = summary[0].lower() + summary[1:] if summary[1].islower() or summary[1] == " " else summary
    return f"{name} ({'; '.join(filter(None, [summary, METHOD_CITATIONS.get(name)]))})"


def _has_regulons(run: RunView) -> bool:
    return any(len(dataset.read_analysis("regulons")) for dataset in run.datasets)


def _describe_ranking(run: RunView) -> Iterator[str]:
    if any(len(dataset.read_analysis("regulators")) for dataset in run.datasets):
        yield (
            "The expressed TFs of each cell type and group were ranked by their differential expression, weighted by "
            "their regulon's activity and their motif's enrichment in marker gene promoters, where those were known."
        )
    if any("regulon_enrichment" in dataset.read_analysis("regulators") for dataset in run.datasets):
        yield "The weight also rose with the TF's detection, and with its motif's enrichment in its correlated genes."


def _describe_shortlist(run: RunView) -> Iterator[str]:
    if dataset := next((dataset for dataset in run.datasets if len(dataset.read_analysis("regulon_evidence"))), None):
        yield f"The shortlist holds the regulon edges that {join_names(describe_criteria(dataset).values())}."


def _describe_regulons(run: RunView) -> Iterator[str]:
    option = run.settings.get
    if not _has_regulons(run):
        return
    if path := option("regulons"):
        yield f"Regulons were taken from {path.rpartition('/')[2]}."
    else:
        yield (
            f"Regulons were each TF's {option('regulon_min_targets')} to {option('regulon_max_targets')} best "
            "activating targets by fusion_local's terms, on correlations over all of a dataset's groups that were "
            "denoised through the TF's most correlated genes. A gene kept only "
            f"its {option('regulon_tfs_per_target')} best TFs."
        )
        if fdr := option("fusion_max_fdr"):
            yield f"A TF needed {option('regulon_min_targets')} positive correlations with an FDR of at most {fdr:g}."
    yield "Their activity per cell was scored with decoupler's univariate linear model (Badia-i-Mompel et al. 2022)."
    if any(len(dataset.read_analysis("aucell_by_label")) for dataset in run.datasets):
        yield "It was also scored with AUCell (Aibar et al. 2017), which is shown on embeddings and along pseudotime."
    comparisons = pd.concat([dataset.read_analysis("comparisons")[["test", "cells_level"]] for dataset in run.datasets])
    if tests := set(comparisons["test"][comparisons["cells_level"] > 0]):
        yield (
            "Activities were compared between groups at equal sequencing depth where counts allowed it"
            + ", within cell types" * any(len(dataset.read_qc("cell_types")) for dataset in run.datasets)
            + ", and differences are given in standard deviations of cells."
        )
    if tests - {"none"}:
        yield f"Tests ({join_names(sorted(tests - {'none'}))}) were over samples, with Benjamini-Hochberg correction."
    if "none" in tests:
        yield "Where replicates were lacking, no test was made." if len(tests) > 1 else "No test was possible."


def _describe_evaluation(run: RunView) -> Iterator[str]:
    option = run.settings.get
    if len(run.metrics):
        sources = {kind: _format_sources(run, kind.lower()) for kind in ("validation", "ChIP")}
        truths = ", and ".join(f"{kind} edges from {names}" for kind, names in sources.items() if names)
        controls = {"pearson": "correlation", "degree": "the TF's protein interactions"}
        controls["prior_only"] = "fusion's score without its correlation terms"
        rankings = [f"by {text}" for name, text in controls.items() if run.metrics[f"precision_{name}"].notna().any()]
        yield (
            f"The precision of the best {join_names(option('top_k', ()))} edges was measured against {truths}. "
            f"It was compared with {option('control_draws'):,} draws of random targets matched on mean expression, "
            f"and with rankings {join_names(rankings)}."
        )
        if option("evidence"):
            yield "Pairs given as evidence were excluded from the truth sets, the rankings and the controls."
    if any(len(dataset.read_analysis("summary")) for dataset in run.datasets):
        yield f"Hubs were found in each network's best {option('analysis_edges'):,} edges by AENetMoX's elbow rule."
        if libraries := _format_sources(run, "gene_sets"):
            yield (
                f"Each TF's targets were tested for enrichment in {libraries} with a one-sided hypergeometric test "
                "against the analysed genes, with Benjamini-Hochberg correction within each TF and library."
            )
