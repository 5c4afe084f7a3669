"""Options that select a run's methods, correlations and outputs."""

from netmox.runtime.errors import InputError
from netmox.settings.base import Names, Options, Section, define_option

NO_METHODS = "none"


class RunSettings(Section):
    title = "Run"
    methods: Names = define_option(
        ("aenetmox", "fusion", "fusion_local"),
        "Methods to run, separated by commas, or all. With none, a run has regulons and their activity but no network.",
        paper=("aenetmox", "aemox", "aex", "clr", "grnboost2", "scenic"),
        pyscenic=("grnboost2", "scenic"),
        min_length=1,
    )
    networks_only: bool = define_option(
        False, "Stop after the groups' networks and their QC tables: no evaluation, analyses or report."
    )
    independent_groups: bool = define_option(
        False, "Run fusion on each group's cells alone, without the edges that its dataset supports.", paper=True
    )

    @property
    def network_methods(self) -> list[str]:
        """The names in `methods` in lower case, or no name for `--methods none`."""
        if (names := [name.lower() for name in self.methods]) != [NO_METHODS]:
            return names
        if self.networks_only:
            raise InputError("--networks-only needs a method, but --methods is none.")
        return []


def get_explicit_methods(options: Options) -> list[str]:
    """Return the methods that the user listed in --methods, which must run. A preset's methods may be skipped."""
    return options[RunSettings].network_methods if "methods" in options.explicit_values else []


class CorrelationSettings(Section):
    title = "Correlations"
    min_detected: int = define_option(
        30,
        "Minimum number of a group's cells that detect a gene, capped at a quarter of the group.",
        paper=0,
        pyscenic=0,
        ge=0,
    )
    plain_correlation: bool = define_option(
        False,
        "Correlate without correcting for sequencing depth and samples, both of which then cause false edges.",
        paper=True,
        pyscenic=True,
    )


class NetworkSettings(CorrelationSettings):
    title = "Networks"
    max_edges: int = define_option(50_000, "Maximum number of published edges per network.", pyscenic=100_000_000, ge=1)
