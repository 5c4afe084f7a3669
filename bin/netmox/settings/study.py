"""Options for the study design, its contrasts and its regulons."""

import re
from typing import Self

from pydantic import model_validator

from netmox.runtime.errors import InputError
from netmox.settings.base import Section, Source, define_file_option, define_option

SUBSET_CONDITION = re.compile(r"\s*(?P<column>[^=!]+?)\s*(?P<operator>==?|!=)\s*(?P<values>\S.*?)\s*", re.DOTALL)


def parse_subset(subset: str) -> list[tuple[str, bool, str]]:
    """Split the value of --subset into conditions, each a column, whether it is negated, and the text of its values."""
    conditions = []
    for text in filter(str.strip, subset.split(";")):
        if not (match := SUBSET_CONDITION.fullmatch(text if "=" in text else text.replace(":", "=", 1))):
            raise InputError(f"--subset must be COLUMN=VALUE, COLUMN=A|B or COLUMN!=VALUE, got '{text}'.")
        conditions.append((match["column"], match["operator"] == "!=", match["values"]))
    return conditions


def parse_contrast(contrast: str) -> tuple[str, str]:
    """Split the value of --contrast into its column and reference value. Both are empty if it is unset."""
    column, _, reference = (part.strip() for part in contrast.partition(":"))
    if contrast and not (column and reference):
        raise InputError(f"--contrast must be COLUMN:REFERENCE, such as condition:control, got '{contrast}'.")
    return column, reference


class SampleSettings(Section):
    title = "Samples"
    sample_key: str = define_option(
        "",
        "Cell column that names the replicates, such as donors. Correlations are centred within them. If unset, the "
        "samplesheet's `sample` or a column such as donor. 'none' treats all cells as one sample.",
    )


class DesignSettings(SampleSettings):
    title = "Study design"
    batch_key: str = define_option("", "Cell column of technical batches, within which correlations are centred.")
    cell_type_key: str = define_option(
        "",
        "Cell column of cell types, so that comparisons adjust for composition. If unset, a column with a standard "
        "name such as cell_type. 'none' uses no column.",
    )
    subset: str = define_option("", "Cells to keep: COLUMN=A, COLUMN=A|B or COLUMN!=A. Join conditions with ;.")
    contrast: str = define_option(
        "", "COLUMN:REFERENCE. Compare each other value with the reference, within the other grouping columns."
    )

    @model_validator(mode="after")
    def check_syntax(self) -> Self:
        """Reject a malformed --subset or --contrast before any reference is downloaded."""
        parse_subset(self.subset)
        parse_contrast(self.contrast)
        return self


class AucellSettings(Section):
    title = "AUCell"
    auc_threshold: float = define_option(0.05, "Fraction of each cell's top genes that AUCell counts.", gt=0, le=1)
    aucell_unweighted: bool = define_option(False, "Give all genes of a regulon the same weight.", pyscenic=True)


class RegulonSizeSettings(Section):
    title = "Regulon size"
    regulon_min_targets: int = define_option(10, "Minimum number of measured targets per regulon.", ge=3)


class RegulonSettings(RegulonSizeSettings):
    title = "Regulons"
    regulons: Source = define_file_option(
        "Regulons to score instead of inferred ones: an edge table, GMT, JSON or pySCENIC's ctx table."
    )
    regulon_tfs_per_target: int = define_option(25, "Maximum number of inferred regulons per target gene.", ge=1)
    regulon_max_targets: int = define_option(50, "Maximum number of targets per inferred regulon.", ge=3)
