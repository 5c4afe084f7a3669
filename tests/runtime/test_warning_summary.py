import logging

import numpy as np
import pytest

from netmox.runtime.warning_summary import merge_logged_warnings, summarise_warnings
from support import simulate_small_counts


@pytest.mark.parametrize(
    ("warnings", "subject"),
    [
        (
            [
                "Skipped a/D0: 41 cells, fewer than --min-cells 50",
                "Skipped a/D6: 3 cells, fewer than --min-cells 50 (of 9)",
            ],
            "a/D6",
        ),
        (
            [
                "a, sample x: 9 of 10 cells are left out: 9 not in the cells table",
                "a, sample y: 1,200 of 1,300 cells are left out: 7 removed",
            ],
            "a, sample y",
        ),
        (
            [
                "clr's precision in the top 100 against 'chip' is 1.0%.",
                "aex's mean precision in the top 100 against 'validation' is 2.5%.",
            ],
            "aex",
        ),
        (["aenetmox needs references built with --ppi", "aemox needs references built with --ppi"], "aemox"),
    ],
)
def test_warnings_of_one_kind_are_merged(warnings, subject):
    assert summarise_warnings(warnings) == [f"{warnings[0]} [2 warnings of this kind; also {subject}]"]


def test_warnings_of_different_kinds_are_unchanged():
    warnings = [
        "a/D0, fusion: no TF-gene pair is correlated at FDR <= 0.05",
        "a/D0, aex: no TF-gene pair has |r| >= 0.2 at FDR <= 0.05",
        "Skipped a/D6: no TF passes --min-cells-per-gene",
        "Skipped a/D9: 3 cells, fewer than --min-cells 50",
        "This was a stub run.",
    ]
    assert summarise_warnings(warnings) == warnings


def test_warnings_of_one_subject_that_begin_alike_are_all_kept():
    texts = [f"read NA in the column '{column}' as a label" for column in ("donor", "type")]
    warnings = [f"{dataset}: {text}" for dataset in "ab" for text in texts]
    assert summarise_warnings(warnings) == [f"a: {text} [2 warnings of this kind; also b]" for text in texts]


def test_logged_warnings_are_merged_even_after_an_error(caplog):
    log = logging.getLogger("netmox.steps")

    @merge_logged_warnings()
    def fail_after_warnings():
        for _ in range(52):
            log.warning("--evidence has no effect")
        log.error("An error is not deferred")
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail_after_warnings()
    log.warning("A later warning")
    assert caplog.messages == [
        "An error is not deferred",
        "--evidence has no effect [52 warnings of this kind]",
        "A later warning",
    ]


def test_run_logs_one_warning_for_its_skipped_groups_and_none_for_cells_without_working_genes(run_small, caplog):
    cells = simulate_small_counts()
    counts = cells.X.toarray()
    counts[:4, :-1], counts[:, -1] = 0, 1
    cells.X, cells.var_names = counts, [*cells.var_names[:-1], "RPL3"]
    cells.obs["day"] = np.r_[np.arange(120) % 2, 2 + np.arange(30) // 3]
    run_small(
        cells, timepoint_key="day", regulon_min_targets=3, networks_only=False
    )  # A library's warning is an error.
    assert [message for message in caplog.messages if message.startswith("Skipped")] == [
        "Skipped cells/2: 3 cells, fewer than --min-cells 20 [10 warnings of this kind; also cells/3, cells/4, "
        "cells/5, cells/6, cells/7 and 4 more]"
    ]
