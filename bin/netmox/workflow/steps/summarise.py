"""The last step of a run: the tables that span its groups, its manifest and its report."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

import pandas as pd

from netmox.io.files import write_json
from netmox.io.results.layout import FORMAT_VERSION, MANIFEST_PATH
from netmox.io.results.reader import Results
from netmox.io.tables import write_table
from netmox.reporting.multiqc import write_multiqc_content
from netmox.runtime.errors import InputError, format_names
from netmox.runtime.version import __version__
from netmox.settings.base import Options
from netmox.settings.evaluation import ComparisonSettings
from netmox.settings.run import RunSettings
from netmox.settings.sources import SourceSettings
from netmox.workflow.steps.evaluate import write_evaluation

if TYPE_CHECKING:
    from netmox.analysis.gene_sets import GeneSetLibrary
    from netmox.evaluation.ground_truth import GroundTruthCollection
    from netmox.preprocessing.summary import DatasetSummary
    from netmox.workflow.plan import RunPlan
    from netmox.workflow.steps.assess import GroupAssessment
    from netmox.workflow.steps.infer import NetworkSummary
    from netmox.workflow.steps.study import StudySummary

log = logging.getLogger(__name__)

QC_TABLES = ("cells", "genes", "groups", "cell_types", "distributions")
TableRow = Mapping[str, Any]


class StepSummaries(TypedDict):
    """The records that the steps of a run returned. Each lists the `files` that its step wrote."""

    datasets: list["DatasetSummary"]
    networks: list["NetworkSummary"]
    groups: list["GroupAssessment"]
    studies: list["StudySummary"]


def merge_summaries(parts: Sequence[StepSummaries]) -> StepSummaries:
    return StepSummaries(
        datasets=[summary for part in parts for summary in part["datasets"]],
        networks=[summary for part in parts for summary in part["networks"]],
        groups=[summary for part in parts for summary in part["groups"]],
        studies=[summary for part in parts for summary in part["studies"]],
    )


def summarise_run(
    summaries: StepSummaries,
    plan: "RunPlan",
    gene_sets: "GeneSetLibrary | None",
    truths: "GroundTruthCollection | None",
    options: Options,
    results: Path,
) -> None:
    """Write the QC, evaluation and analysis tables, the manifest and the report. Fail if every group was skipped."""
    datasets = sorted(summaries["datasets"], key=lambda summary: summary["dataset"])
    tables = _build_qc_tables(datasets, summaries["networks"])
    skip_reasons = ["{dataset}/{group}: {skipped}".format(**row) for row in tables["groups"] if row["skipped"]]
    if len(skip_reasons) == len(tables["groups"]):
        raise InputError(f"Every group was skipped. {format_names(skip_reasons, 5)}.")
    for name, rows in tables.items():
        write_table(pd.DataFrame(rows).convert_dtypes(), results / "qc" / f"{name}.tsv")

    metrics = [row for group in summaries["groups"] for row in group["metrics"]]
    files, control_warnings = write_evaluation(
        metrics, results, unit=options[ComparisonSettings].comparison_unit, pool_k=options.preset == "paper"
    )
    files += write_multiqc_content(Results(results))
    records: list[TableRow] = [*datasets, *summaries["networks"], *summaries["groups"], *summaries["studies"]]
    files += [*(f"qc/{name}.tsv" for name in tables), *(file for record in records for file in record["files"])]

    networks = tables.get("networks", [])
    warnings = [warning for summary in datasets for warning in summary["warnings"]]
    warnings += [f"Skipped {reason}" for reason in skip_reasons]
    warnings += ["{dataset}/{group}, {method}: {note}".format(**row) for row in networks if row["note"]]
    warnings += sorted(warning for study in summaries["studies"] for warning in study["warnings"])
    warnings += ["The references lack {name} ({role}): {reason}".format(**row) for row in plan["references"]["missing"]]
    for warning in warnings + control_warnings:
        log.warning("%s", warning)
    if networks and not metrics and not options[RunSettings].networks_only:
        log.info("The references have no validation or ChIP set, so the networks were not evaluated")
    # The references' manifest already records the source options.
    settings = {
        name: value for name, value in options.effective_values.items() if name not in SourceSettings.model_fields
    }
    manifest: dict[str, object] = {"format_version": FORMAT_VERSION, "netmox": __version__}
    manifest |= {"warnings": plan["warnings"] + warnings + control_warnings, "preset": options.preset}
    manifest |= {"settings": settings, "references": plan["references"], "evidence": plan.get("evidence", {})}
    write_json(manifest | {"files": sorted(files)}, results / MANIFEST_PATH)
    if not options[RunSettings].networks_only:
        from netmox.workflow.steps.analyse import write_analysis
        from netmox.workflow.steps.report import write_report

        # Each writer finds the earlier files through the manifest.
        write_tables = partial(write_analysis, summaries["groups"], results, gene_sets, options, truths)
        for write_files in (write_tables, partial(write_report, results)):
            files += write_files()
            write_json(manifest | {"files": sorted(files)}, results / MANIFEST_PATH)


def _build_qc_tables(datasets: Sequence[TableRow], networks: Sequence[TableRow]) -> dict[str, list[TableRow]]:
    """Collect the rows of each nonempty table in qc/ from the dataset and network summaries."""
    tables: dict[str, list[TableRow]] = {}
    for name in QC_TABLES:
        if rows := [{"dataset": summary["dataset"], **row} for summary in datasets for row in summary[name]]:
            tables[name] = [*rows]
    group_order = {(row["dataset"], row["group"]): index for index, row in enumerate(tables["groups"])}
    networks = sorted(networks, key=lambda row: (group_order[row["dataset"], row["group"]], row["method"]))
    if networks:
        tables["networks"] = [{key: value for key, value in row.items() if key != "files"} for row in networks]
    tables["groups"] = _expand_labels(tables["groups"])
    return tables


def _expand_labels(groups: list[TableRow]) -> list[TableRow]:
    """Replace each row's `labels` by one column per label, prefixed with `input_` if the name is taken."""
    names = list(dict.fromkeys(name for row in groups for name in row["labels"]))
    return [
        {"dataset": row["dataset"], "group": row["group"]}
        | {f"input_{name}" if name in row else name: row["labels"].get(name, "") for name in names}
        | {key: value for key, value in row.items() if key != "labels"}
        for row in groups
    ]
