"""The first section: the main findings, and the warnings that qualify them."""

from collections import Counter
from collections.abc import Iterable, Iterator

import pandas as pd

from netmox.evaluation.control_warnings import CONTROL_WARNING, select_headline_k
from netmox.io.matrix.value_scale import VALUE_KIND_DESCRIPTIONS
from netmox.methods.registry import METHODS
from netmox.plotting.labels import TRUTH_LABELS
from netmox.reporting.page import (
    Block,
    BulletList,
    Collapsible,
    Dropdown,
    Heading,
    Row,
    Section,
    Style,
    Text,
    Widget,
    iter_text_links,
)
from netmox.reporting.run import activity, contrasts, precision, quality, regulators, shortlist
from netmox.reporting.run.formatting import add_full_stop, format_count, format_percentage, join_names
from netmox.reporting.run.view import DatasetView, RunView
from netmox.runtime.warning_summary import summarise_warnings

MAX_LABELS, MAX_VISIBLE_WARNINGS = 6, 6
# Warning thresholds: the fraction of cells removed, overall and of one type, and the range of a type's proportion.
MAX_LOSS, MAX_TYPE_LOSS, MAX_PROPORTION_RANGE = 0.25, 0.1, 0.2
MIN_GROUP_CELLS = 100


def build_section(run: RunView) -> Section:
    """Build the report's first section: the main findings and their warnings."""
    blocks = [run.build_dataset_dropdown(_build_blocks), *_warn_skipped_datasets(run), *_summarise_controls(run)]
    return Section("Findings", [*blocks, *_list_run_warnings(run), *run.describe_omissions()])


def list_named_regulators(findings: Section) -> dict[str, list[str]]:
    """List the TFs that the text of the section `findings` names, by dataset."""
    (dropdown,) = (block for block in findings.blocks if isinstance(block, Dropdown))
    return {
        dataset: list(dict.fromkeys(link.state["regulator"] for link in iter_text_links(blocks)))
        for dataset, blocks in dropdown.options.items()
    }


def _build_blocks(dataset: DatasetView) -> list[Block]:
    """Build the findings of `dataset`, followed by the warnings about their reliability."""
    checks = (_check_comparisons, _check_group_sizes, _check_composition, _check_marker_edges)
    warnings = [text for check in checks for text in check(dataset)]
    facts = [_describe_cell_qc(dataset), _describe_matrix(dataset), *_describe_coverage(dataset)]
    return [
        Widget("search", dataset.index),
        *_describe_findings(dataset),
        Heading("Reliability of the findings"),
        *warnings,
        *facts,
    ]


def _describe_findings(dataset: DatasetView) -> list[Block]:
    """Name the leading regulators of `dataset` and the regulons that change most, beside a figure of them."""
    views = contrasts.list_contrasts(dataset, contrasts.MAX_NAMED_CONTRASTS + 1)
    tables, rankings = activity.get_activity_tables(dataset), regulators.get_rankings(dataset)
    leaders = [regulators.describe_leaders(ranking, noun) for noun, ranking in rankings.items()]
    enrichment = dataset.read_analysis("regulon_enrichment")
    texts = [view.describe_finding(enrichment, "changes") for view in views[: contrasts.MAX_NAMED_CONTRASTS]]
    if len(views) > contrasts.MAX_NAMED_CONTRASTS:
        texts.append(Text("There are further comparisons.", "note", link="changes"))
    for noun, table in () if rankings else tables.items():  # Results of earlier releases have no rankings.
        if len(regulons := activity.select_top_regulons(table)) <= MAX_LABELS or not texts:
            texts.append(_describe_top_regulons(regulons, noun))
            break
    if not leaders and not texts:
        note = Text(activity.explain_missing_activity(dataset), "note")
        return [*_describe_top_tfs(dataset), *shortlist.describe_finding(dataset), note]
    texts += shortlist.describe_finding(dataset)
    if dataset.read_analysis("comparisons").empty:
        texts.append(Text(contrasts.explain_missing_comparisons(dataset), "note"))
    text = (
        "Click a transcription factor (TF) for its targets. Its activity is estimated from them. TFs that share "
        "targets have correlated activities, so any of them may be the cause."
    )
    texts.append(Text(text, "note"))
    noun, row_count = next(iter(tables), ""), 20 if len(texts) > 4 else 14
    figures = (regulators.plot_leaders(ranking, label_noun, row_count) for label_noun, ranking in rankings.items())
    if len(views) != 1 and (figure := next(filter(None, figures), None)):
        return [Row([[*leaders, *texts], figure])]
    if len(views) == 1 or (views and (rankings or not tables or tables[noun]["label"].nunique() > 16)):
        return [*leaders, Row([texts, views[0].plot_effects(8, 3)])]
    if rankings:
        return [*leaders, *texts]
    return [Row([texts, activity.build_activity_heatmap(tables[noun], noun, row_count)])]


def _describe_top_regulons(regulons: dict[str, list[str]], label_noun: str) -> Text:
    """Name the most active `regulons` of the first labels."""
    lead, labels = f"Most active in each {label_noun}.", list(regulons)[:MAX_LABELS]
    if not any(regulons.values()):
        return Text("No regulon is clearly above the mean in any.", "finding", lead, "activity")
    entries = [regulators.format_entry(label, regulons[label], "none clearly") for label in labels]
    text = f"And {len(regulons) - MAX_LABELS:,} more." * (len(regulons) > MAX_LABELS)
    return Text(text, "finding", lead, "activity", entries=entries)


def _describe_top_tfs(dataset: DatasetView) -> Iterator[Text]:
    """Name each group's TFs with the most top edges. This is the finding when there are no activities to compare."""
    if not dataset.run.methods:
        return
    method, count, entries = dataset.run.methods[0], dataset.run.headline_edge_count, []
    for group in dataset.displayed_groups[:MAX_LABELS]:
        network = dataset.networks.get((group, method))
        names = [name for name, _ in Counter(network.top_edges["source"][:count] if network else ()).most_common(5)]
        entries.append(regulators.format_entry(dataset.labels[group], names, "no edges"))
    is_biased = method in METHODS and "ppi" in METHODS[method].input_priors and "ppi" in dataset.run.results.sources
    text = "This method favours TFs with many known protein interactions, which are the best studied." * is_biased
    lead = f"The TFs with most of the {count} best edges of {method}:"
    yield Text(text, "finding", lead, "networks", {"networks.method": method}, entries)


def _check_comparisons(dataset: DatasetView) -> Iterator[Text]:
    """Warn of the comparisons of `dataset` that are confounded, untested, skipped or not adjusted."""
    comparisons = dataset.read_analysis("comparisons")
    notes, has_cells = comparisons["note"], comparisons["cells_level"] > 0

    def build_warning(text: str, lead: str, is_affected: pd.Series) -> Text:
        return Text(text, "warning", lead, "changes", contrasts.build_comparison_state(dataset, is_affected))

    if (is_confounded := notes.str.contains(contrasts.CONFOUNDED_NOTE)).any():
        text = (
            f"In {is_confounded.sum():,} of {format_count(has_cells.sum(), 'comparison')}, the two conditions share no "
            "batch. Their differences may be a batch effect, and no test is possible."
        )
        yield build_warning(text, "Confounded with batch.", is_confounded)
    if len(untested := notes[is_untested := has_cells & (comparisons["test"] == "none") & ~is_confounded]):
        scope = f" in {len(untested):,}{' more' * bool(is_confounded.any())} of the {has_cells.sum():,} comparisons"
        reason = untested.str.partition(". ")[0].str.replace(contrasts.NO_TEST_PREFIX, "", regex=True).mode()[0]
        reason = add_full_stop(reason[:1].upper() + reason[1:])
        text = f"{reason} The differences describe these cells, and may not hold in other samples."
        yield build_warning(text, f"No statistical test{scope * bool(len(untested) < has_cells.sum())}.", is_untested)
    if count := (is_unequal := notes.str.contains(contrasts.UNEQUAL_DEPTH_NOTE)).sum():
        text = (
            f"No counts could be recovered to downsample. In {format_count(count, 'comparison')}, activity is adjusted "
            "only for the genes detected per cell, so a difference in depth may appear as a difference in activity."
        )
        yield build_warning(text, "Sequencing depth is not equalised.", is_unequal)
    if not has_cells.all():
        lead = f"{(~has_cells).sum():,} of {format_count(len(comparisons), 'comparison')} could not be made,"
        yield build_warning("because there are too few comparable cells.", lead, ~has_cells)
    # Results before 0.3.0 have no note on composition.
    is_mixed = has_cells & (notes.str.contains(contrasts.COMPOSITION_NOTE) | dataset.read_qc("cell_types").empty)
    if is_mixed.any():
        text = (
            "The conditions could not be compared within cell types (--cell-type-key), so a regulon may differ only "
            "because they contain different proportions of cell types."
        )
        yield build_warning(text, "Differences may reflect cell-type composition.", is_mixed)


def _check_group_sizes(dataset: DatasetView) -> Iterator[Text]:
    """Warn of the groups of `dataset` that were skipped, have few cells or have an empty network."""

    def format_groups(groups: Iterable[str]) -> str:
        names, total = [dataset.labels[group] for group in groups], len(dataset.labels)
        return join_names(names) if len(names) <= 4 else f"{len(names):,} of {total:,} {dataset.group_noun}s"

    networks, skipped_groups, sentences = (
        dataset.read_qc("networks"),
        dataset.read_qc("groups").query("skipped != ''"),
        [],
    )
    if skipped := format_groups(skipped_groups["group"]):
        reason = f" ({'' if len(skipped_groups) == 1 else 'the first: '}{skipped_groups['skipped'].iloc[0]})"
        sentences.append(f"No network was inferred for {skipped}{reason}.")
        if skipped_groups["group"].isin(dataset.read_analysis("activity_by_group")["group"]).any():
            sentences.append("Those cells still count in the regulons and their activity.")
    if uncompared := format_groups(_list_uncompared_timepoints(dataset)):
        sentences.append(f"The comparisons of timepoints pass over {uncompared}, with too few cells.")
    small_groups = dataset.groups["group"][dataset.groups["cells_kept"] < MIN_GROUP_CELLS]
    if small := format_groups(small_groups if dataset.run.methods else ()):
        sentences.append(f"With under {MIN_GROUP_CELLS} cells, as in {small}, only strong correlations are detectable.")
    if small and dataset.run.has_dataset_support:
        sentences.append("There, fusion relies on the correlations over all of the dataset's cells.")
    empty_networks = networks[networks["edges"] == 0]
    if empty := format_groups(empty_networks["group"].unique()):
        sentences.append(f"Some methods found no edge in {empty}.")
    if sentences:
        lead = "Few cells." if small or skipped or uncompared else "Empty networks."
        state = {"networks.method": empty_networks["method"].iloc[0]} if empty else {}
        if affected_groups := [*skipped_groups["group"], *empty_networks["group"], *small_groups]:
            state["networks.group"] = dataset.labels[affected_groups[0]]
        yield Text(" ".join(sentences), "warning", lead, "networks" if dataset.run.methods else "quality", state)


def _list_uncompared_timepoints(dataset: DatasetView) -> list[str]:
    """List the groups of `dataset` whose timepoint is in no comparison, though other timepoints are compared."""
    comparisons, groups = (
        dataset.read_analysis("comparisons").query("contrast == 'timepoint'"),
        dataset.read_qc("groups"),
    )
    if comparisons.empty:
        return []
    return groups["group"][~groups["timepoint"].isin([*comparisons["level"], *comparisons["reference"], ""])].tolist()


def _check_composition(dataset: DatasetView) -> Iterator[Text]:
    """Warn if a cell type's proportion differs between the groups of `dataset` by `MAX_PROPORTION_RANGE` or more."""
    if dataset.read_analysis("composition").empty or len(dataset.groups) < 2:
        return
    counts = activity.count_cells(dataset, "cell_type").loc[dataset.groups["group"].map(dataset.labels)]
    proportions = counts.div(counts.sum(axis=1), axis=0)
    ranges = proportions.max() - proportions.min()
    # Groups of one type each differ by design.
    if ranges.max() >= MAX_PROPORTION_RANGE and (proportions.max(axis=1) < 1).any():
        column = proportions[ranges.idxmax()]
        text = (
            f"{column.name} makes up {column.max():.0%} of {column.idxmax()} and {column.min():.0%} of "
            f"{column.idxmin()}. Comparisons adjust for that, and exclude a type that one condition lacks. The most "
            "active regulons and each group's network are not adjusted."
        )
        yield Text(
            text,
            "warning",
            "The groups differ in cell-type composition.",
            "composition",
            {"composition.by": "cell type"},
        )


def _check_marker_edges(dataset: DatasetView) -> Iterator[Text]:
    """Warn if a quarter of the first method's top edges correlate only across cell types, or if no types are known."""
    method, count = next(iter(dataset.run.methods), ""), dataset.run.headline_edge_count
    tables = [network.top_edges[:count] for (_, name), network in dataset.networks.items() if name == method]
    flags = [flag is True for edges in tables for flag in edges.get("separates_types", ())]
    if dataset.read_qc("cell_types").empty:
        text = "No cell types are known (--cell-type-key). In a mixed group, many edges only link markers of one type."
        yield Text(text, "fact", "Cell types.")
    elif flags and sum(flags) >= len(flags) / 4:
        text = (
            f"For {format_percentage(sum(flags), len(flags))} of the {count} best edges of {method}, the correlation "
            "is much weaker within cell types. They may be lineage-specific regulation, or two markers of one type."
        )
        yield Text(text, "warning", "Many edges only tell cell types apart.", "networks", {"networks.method": method})


def _describe_cell_qc(dataset: DatasetView) -> Text:
    """Summarise the cells removed from `dataset`, as a warning if the overall loss or one type's loss is high."""
    cells, types, genes = map(dataset.read_qc, ("cells", "cell_types", "genes"))
    removed, tested = quality.count_qc_cells(cells).sum()
    percentage = format_percentage(removed, tested)
    text = f"Quality control removed {removed:,.0f} of {format_count(tested, 'cell')} ({percentage})"
    text += f", most for {quality.QC_FAILURES[cells[list(quality.QC_FAILURES)].sum().idxmax()]}." if removed else "."
    losses = quality.count_qc_cells(types).set_axis(types["cell_type"].replace("", "unlabelled cells"))
    losses = losses.assign(rate=losses.removed / losses.tested).sort_values("rate", ascending=False, kind="stable")
    depleted = losses[(losses["removed"] >= 3) & (losses["rate"] >= max(MAX_TYPE_LOSS, 2 * removed / max(tested, 1)))]
    if removed and len(rows := depleted if len(depleted) else losses.head(1)):
        entries = (f"{name} ({row.removed:,.0f} of {row.tested:,.0f})" for name, row in rows.iterrows())
        text += f" The largest share lost, by type: {join_names(entries, 3)}."
    if not (dataset.run.settings.get("no_cell_qc") or quality.has_mitochondrial_metric(genes, cells)):
        text += " No mitochondrial share could be measured."
    exclusions = cells.filter(list(quality.OTHER_EXCLUSIONS)).sum().rename(quality.OTHER_EXCLUSIONS)
    if exclusions.any():
        text += f" Also excluded: {join_names(f'{count:,.0f} {why}' for why, count in exclusions.items() if count)}."
    return Text(text, "warning" if len(depleted) or removed > MAX_LOSS * tested else "fact", "Cells.", "quality")


def _describe_matrix(dataset: DatasetView) -> Text:
    """State which kind of values the matrix of `dataset` contains, and whether they were normalised."""
    cells, settings = dataset.read_qc("cells"), dataset.run.settings
    kinds, verb = cells["values"].unique(), "detected" if settings.get("values", "auto") == "auto" else "declared"
    is_unchanged = settings.get("no_normalise") or set(kinds) == {"log"}
    treatment = "used unchanged" if is_unchanged else "normalised for depth and log-transformed"
    text = f"The matrix ({join_names(cells['matrix'].unique(), 3)}) was {verb} to contain "
    text += f"{join_names(VALUE_KIND_DESCRIPTIONS.get(kind, kind) for kind in kinds)}. They were {treatment}."
    return Text(text, "fact", "Values.")


def _describe_coverage(dataset: DatasetView) -> Iterator[Text]:
    """State the share of TFs or genes that each reference covers, as a warning if one covers under 10%."""
    templates = {"motifs": "{} of the TFs have a motif", "promoters": "{} of the genes have a promoter"}
    templates |= {"validation": "the validation sets cover {} of the TFs", "chip": "the ChIP sets cover {} of the TFs"}
    counts = quality.compute_mean_coverage(dataset)
    if len(counts := counts[counts.index.isin(list(templates))]):
        text = join_names(templates[name].format(format_percentage(*row)) for name, row in counts.iterrows())
        style: Style = "warning" if (counts["covered"] < 0.1 * counts["total"]).any() else "fact"
        yield Text(f"{text[0].upper()}{text[1:]}.", style, "References.", "quality")


def _warn_skipped_datasets(run: RunView) -> Iterator[Block]:
    if names := [name for name in run.results.groups["dataset"].unique() if name not in run.dataset_names]:
        text = f"Every group of {join_names(names)} was skipped. qc/groups.tsv gives the reasons."
        yield Text(text, "warning", f"{format_count(len(names), 'dataset')} with no network.")


def _summarise_controls(run: RunView) -> Iterator[Text]:
    """State per truth the first method's precision and which methods beat their controls. No failure is named."""
    if run.metrics.empty:
        yield from [Text(precision.explain_missing_evaluation(run), "warning", "No controls.")] * bool(run.methods)
        return
    k = select_headline_k(run.metrics)
    is_short = (run.metrics["k"] == k) & (run.metrics["edges"] < k)
    caveat = " Some networks have fewer edges, and the missing ones count as misses." * bool(is_short.any())
    controls = {"precision_random": "by chance", "precision_prior_only": "by the priors alone"}
    for truth, rows in precision.assess_methods(run).groupby("truth", sort=False):
        first = rows.iloc[0]
        if first["verdict"] == precision.UNASSESSED:
            text = f"In the top {k}, {first['method']} has no edge that can be assessed."
        else:
            baselines = [f"{first[name]:.1%} {label}" for name, label in controls.items() if pd.notna(first[name])]
            text = f"In the top {k}, {first['precision']:.1%} of the edges of {first['method']} are listed"
            text += f" ({'; '.join(baselines)}).{caveat}"
        if names := join_names(rows["method"][rows["verdict"] == precision.PASSED], 30):
            text += f" {names} beat the controls."
        lead = f"Against {TRUTH_LABELS.get(truth, truth)}{', over all datasets' * (len(run.dataset_names) > 1)}."
        yield Text(text, "fact", lead, "precision", {"precision.known-edges": TRUTH_LABELS.get(truth, truth)})


def _list_run_warnings(run: RunView) -> Iterator[Block]:
    """List the stored warnings of `run`, one of each kind, except those on controls. Those on groups are collapsed."""
    stored_warnings = map(str, run.results.manifest["warnings"])
    warnings = summarise_warnings(text for text in stored_warnings if not CONTROL_WARNING.match(text))
    prefixes = tuple(f"{prefix}{name}/" for name in set(run.results.groups["dataset"]) for prefix in ("", "Skipped "))
    visible = [warning for warning in warnings if not warning.startswith(prefixes)][:MAX_VISIBLE_WARNINGS]
    yield from (Text(add_full_stop(warning), "warning") for warning in visible)
    if others := [add_full_stop(warning) for warning in warnings if warning not in visible]:
        yield Collapsible(f"{format_count(len(others), 'more warning')} of the run", [BulletList(others)])
