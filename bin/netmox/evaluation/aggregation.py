"""Metrics across groups: their means, and paired tests of each method against the other methods and the controls."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from netmox.evaluation.metrics import PRECISIONS
from netmox.evaluation.paired_tests import compute_differences, compute_vargha_delaney_a, compute_wilcoxon_p
from netmox.evaluation.scoring import CONTROL_SUFFIX, RANKED_CONTROLS, MetricsRow
from netmox.numerics.multiple_testing import adjust_p_values

ALPHA = 0.05
MIN_REPLICATES = 5  # The smallest one-sided p-value of n pairs is 2^-n.
RANKING_METRICS = ("auprc", "auroc")
METRICS = (*PRECISIONS, "recall", "f1", "auprc_at_k", *RANKING_METRICS)
COMPARED_METRICS = [name for name in METRICS if name != "recall"]  # Recall orders a group's methods as precision does.
COMPARISON_COLUMNS = (
    *("truth", "metric", "k", "method", "versus", "groups", "n", "mean", "mean_versus"),
    *("wins", "losses", "p", "vargha_delaney_a", "note", "replicates", "fdr"),
)


def summarise_metrics(metrics: pd.DataFrame) -> pd.DataFrame:
    """Compute each metric's mean and SD per truth, K and method, over the groups in `metrics` where it is defined."""
    keys = [metrics[name] for name in ("truth", "k", "method")]
    columns = {
        "groups": metrics["precision"].groupby(keys, sort=False).size(),
        "groups_above_random": (metrics["p_random"] <= ALPHA).groupby(keys, sort=False).sum(),
    }
    for name in (*METRICS, "auprc_ratio", "edges", "edges_covered", "tfs"):
        values = metrics[name].astype(float).groupby(keys, sort=False)
        columns[name] = values.mean()
        if name in METRICS:
            columns[f"{name}_sd"] = values.std()
        if name in PRECISIONS[1:]:
            columns[f"{name}_groups"] = values.count()
        for control in ("random", *RANKED_CONTROLS) if name in PRECISIONS else ():
            control_values = metrics[f"{name}_{control}"].where(metrics[name].notna())
            columns[f"{name}_{control}"] = control_values.groupby(keys, sort=False).mean()
    return pd.DataFrame(columns).round(12).reset_index()


def compare_methods(metrics: pd.DataFrame, *, unit: str = "dataset", pool_k: bool = False) -> pd.DataFrame:
    """Test each method in `metrics` against every other method and control. `unit` is the replicate: dataset or group.

    `pool_k` adds the AENetMoX paper's test over all K. Nested top-K lists are dependent, so its p-value is too small.
    """
    rows = [
        {"truth": truth, "metric": metric} | row
        for truth, truth_metrics in metrics.groupby("truth", sort=False)
        for metric in COMPARED_METRICS
        for row in _iter_comparisons(truth_metrics, metric, unit, pool_k)
    ]
    table = pd.DataFrame(rows, columns=COMPARISON_COLUMNS).round({"mean": 12, "mean_versus": 12})
    for indices in table.dropna(subset="p").groupby(["truth", "metric", "k"]).groups.values():
        table.loc[indices, "fdr"] = adjust_p_values(table.loc[indices, "p"].to_numpy(float))
    return table


def _iter_comparisons(metrics: pd.DataFrame, metric: str, unit: str, pool_k: bool) -> Iterator[MetricsRow]:
    """Yield a row per K, method and competitor, comparing the column `metric` of one truth's `metrics`."""
    method_of_row, methods = pd.factorize(metrics["method"])
    k_of_row, k_values = pd.factorize(metrics["k"], sort=True)
    group_of_row = metrics.groupby(["dataset", "group"]).ngroup().to_numpy()
    replicate_of_group = np.arange(group_of_row.max() + 1)
    if unit == "dataset":
        replicate_of_group[group_of_row] = pd.factorize(metrics["dataset"])[0]

    def split_by_method(column: str) -> dict[str, np.ndarray]:
        """Arrange `column` as a groups x K matrix per method, with NaN where a group lacks the method."""
        values = np.full((len(methods), len(replicate_of_group), len(k_values)), np.nan)
        values[method_of_row, group_of_row, k_of_row] = metrics[column]
        return dict(zip(methods, values, strict=True))

    k_slices = {str(k): slice(index, index + 1) for index, k in enumerate(k_values)}
    if metric in RANKING_METRICS:
        k_slices = {"": slice(1)}
    elif pool_k and len(k_values) > 1:
        k_slices["pooled"] = slice(None)
    values, random_values = split_by_method(metric), split_by_method(f"{metric}_random") if metric in PRECISIONS else {}
    for (k, k_slice), method in product(k_slices.items(), methods):
        if method.endswith(CONTROL_SUFFIX):
            continue
        competitors = {name: values[name] for name in values if name not in (method, method + CONTROL_SUFFIX)}
        competitors |= {"random" + CONTROL_SUFFIX: random_values[method]} if random_values else {}
        for versus, baseline in competitors.items():
            if row := _compare_paired(values[method][:, k_slice], baseline[:, k_slice], replicate_of_group, unit):
                yield {"k": k, "method": method, "versus": versus} | row


def _compare_paired(values: np.ndarray, baseline: np.ndarray, replicate_of_group: np.ndarray, unit: str) -> MetricsRow:
    """Test whether `values` exceed `baseline` (groups x K), on means per replicate and K. Empty if none is paired."""
    is_paired = ~np.isnan(values + baseline)
    if not (group_count := int(is_paired.any(axis=1).sum())):
        return {}
    group_indices, k_indices = np.nonzero(is_paired)
    replicates = replicate_of_group[group_indices]
    values, baseline, replicate_count = values[is_paired], baseline[is_paired], len(np.unique(replicates))
    differences = compute_differences(values, baseline)
    keys = np.unique(replicates * is_paired.shape[1] + k_indices, return_inverse=True)[1]
    mean_differences = compute_differences(*(np.bincount(keys, x) / np.bincount(keys) for x in (values, baseline)))
    note = ""
    if replicate_count < MIN_REPLICATES:
        note = f"too few {unit}s for a test, which needs {MIN_REPLICATES}"
    elif is_paired.shape[1] > 1:
        note = "the top-K lists of a group are not independent, so the pooled p-value is too small"
    elif np.count_nonzero(mean_differences) < MIN_REPLICATES:
        note = f"too few {unit}s differ for the p-value to reach {ALPHA}"
    return {
        "groups": group_count,
        "n": len(differences),
        "mean": values.mean(),
        "mean_versus": baseline.mean(),
        "wins": int((differences > 0).sum()),
        "losses": int((differences < 0).sum()),
        # Without this condition, pooling K could make two groups significant.
        "p": compute_wilcoxon_p(mean_differences) if replicate_count >= MIN_REPLICATES else np.nan,
        "vargha_delaney_a": compute_vargha_delaney_a(values, baseline),
        "note": note,
        "replicates": replicate_count,
    }
