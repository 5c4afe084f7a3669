from typing import Literal

from netmox.settings.base import Section, Widths, define_option
from netmox.settings.seed import SeedSettings

# The BEELINE protocol filters no gene and corrects no covariate.
BEELINE_OVERRIDES = {"min_detected": 0, "plain_correlation": True}


class PpcorSettings(Section):
    title = "PPCOR"
    ppcor_max_p: float = define_option(0.01, "Maximum p-value of a reported partial correlation.", gt=0, le=1)
    ppcor_shrink: bool = define_option(
        False, "Shrink the correlations and keep every pair. Always done unless cells outnumber genes."
    )


class Genie3Settings(SeedSettings):
    title = "GENIE3"
    genie3_trees: int = define_option(1000, "Number of trees per target gene.", ge=1, le=100_000)
    genie3_max_cells: int = define_option(2000, "Maximum bootstrap sample size per tree, in cells.", ge=10, le=50_000)


class BranchSettings(Section):
    title = "Methods that use pseudotime"
    branch_max_cells: int = define_option(
        2000, "Maximum cells per branch. A larger branch is subsampled evenly along pseudotime.", ge=20, le=10_000
    )


class LeapSettings(BranchSettings):
    title = "LEAP"
    leap_max_lag: float = define_option(0.33, "Maximum lag, as a fraction of the cells in a branch.", ge=0, le=0.5)


class ScodeSettings(BranchSettings, SeedSettings):
    title = "SCODE"
    scode_dimensions: int = define_option(10, "Number of exponential basis functions.", ge=1, le=100)
    scode_iterations: int = define_option(1000, "Number of random search iterations per fit.", ge=1, le=5000)
    scode_repeats: int = define_option(6, "Number of independent fits to average.", ge=1, le=1000)


class SinceritiesSettings(BranchSettings):
    title = "SINCERITIES"
    sincerities_bins: int = define_option(10, "Number of quantile bins of pseudotime.", ge=5, le=30)


class GrisliSettings(BranchSettings, SeedSettings):
    title = "GRISLI"
    grisli_splits: int = define_option(1500, "Number of random splits of the cells into two halves.", ge=1, le=100_000)
    grisli_steps: int = define_option(10, "Number of steps along each lasso path.", ge=1, le=50)
    grisli_least_weight: float = define_option(0, "Minimum random weight of a regulator in a lasso fit.", ge=0, le=1)
    grisli_score: Literal["area", "released"] = define_option(
        "area", "Scoring rule: area favours regulators that enter the lasso early, released those of middle rank."
    )


class SingeSettings(BranchSettings):
    title = "SINGE"
    singe_penalty: float = define_option(0.01, "L1 penalty of the lasso.", ge=1e-4)
    singe_lags: int = define_option(2, "Number of evenly spaced lags.", ge=1, le=20)
    singe_longest_lag: float = define_option(6, "Longest lag, in percent of a branch's pseudotime range.", gt=0, le=90)
    singe_kernel_width: float = define_option(0.5, "Width w of the smoothing kernel exp(-dt^2 / w).", ge=1e-3)


class ScribeSettings(BranchSettings):
    title = "Scribe"
    scribe_delays: Widths = define_option(
        (5,), "Delays from a regulator to its target, in cells. Each pair uses its best delay.", min_length=1
    )
    scribe_uniformise: bool = define_option(False, "Weight cells by inverse density in the conditioned estimate too.")
    scribe_neighbours: int = define_option(5, "Number of nearest neighbours in the information estimate.", ge=1, le=100)
