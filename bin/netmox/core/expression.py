"""The input of every inference method: a group's expression, with lazily computed and cached correlations."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from netmox.core.cpu_products import compute_cpu_products, create_gene_selector
from netmox.core.depth import estimate_depths
from netmox.core.gene_statistics import compute_gene_statistics
from netmox.core.residuals import Residuals, sum_tf_gene_products
from netmox.core.significance import FalseDiscoveryRates
from netmox.core.strata import encode_strata
from netmox.io.symbols import find_symbol_indices
from netmox.preprocessing.group import Group
from netmox.runtime.errors import InputError

MAX_PAIRS = 100_000_000
# Scaling cells to one total correlates unrelated genes by about this much, which a million cells would detect.
SYSTEMATIC_ERROR_OF_R = 0.002
MAX_CELL_TYPE_STRATA = 4000
MAX_ORIGIN_P_VALUE = 1e-3


class Expression:
    """The usable genes of `group`: those that vary and are detected in `min_detected` cells, or a quarter of all.

    `columns` holds their matrix columns, and `tfs` the regulators' indices among them. An edge is a *pair*: a flat
    index into the TFs x usable genes matrix, so pairs sort by source, then target. `plain_correlation` disables the
    correction for depth and samples. `is_pooled` marks the union of a dataset's groups. `load_products` returns
    the centred products of all the group's regulators and genes, if they are known.
    """

    def __init__(
        self,
        group: Group,
        *,
        min_detected: int = 0,
        plain_correlation: bool = False,
        is_pooled: bool = False,
        threads: int = 1,
        device: str = "cpu",
        load_products: Callable[[], np.ndarray] | None = None,
    ) -> None:
        self.group, self.threads, self.device = group, threads, device
        self.plain_correlation, self.is_pooled, self._load_products = plain_correlation, is_pooled, load_products
        self.n_cells = group.matrix.shape[0]
        if self.n_cells < 3:
            raise InputError(f"Network inference requires at least 3 cells, got {self.n_cells} in the matrix.")
        statistics = self.working_statistics = compute_gene_statistics(group.matrix, threads)
        is_detected = statistics.detection_counts >= min(min_detected, self.n_cells / 4)
        self.columns = np.flatnonzero(is_detected & (statistics.sd > 0) & group.genes.is_measured)
        self.statistics = statistics.select_genes(self.columns)
        self.names = [group.genes.names[column] for column in self.columns]
        self.symbols = [group.genes.symbols[column] for column in self.columns]
        self.tfs = np.flatnonzero(np.array(group.genes.is_regulator, dtype=bool)[self.columns])
        if len(self.tfs) * len(self.columns) > MAX_PAIRS:
            raise InputError(
                f"{len(self.tfs):,} regulators x {len(self.columns):,} genes exceed the limit of {MAX_PAIRS:,} pairs. "
                "Pass a shorter TF list, or subset the genes."
            )

    def split_pairs(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the source of each of `pairs` as an index into `tfs`, and its target's among the usable genes."""
        return np.divmod(pairs, max(len(self.columns), 1))

    def get_pair_columns(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the source and the target of each of `pairs` as columns of the group's matrix."""
        tfs, targets = self.split_pairs(pairs)
        return self.columns[self.tfs][tfs], self.columns[targets]

    def locate_genes(self, symbols: np.ndarray) -> np.ndarray:
        """Return each usable gene's index in `symbols`, or -1 if it is absent."""
        return find_symbol_indices(self.group.genes.symbols, symbols.tolist())[self.columns]

    @cached_property
    def depths(self) -> np.ndarray:
        """Each cell's estimated sequencing depth, or zeros with `plain_correlation`."""
        return np.zeros(self.n_cells) if self.plain_correlation else estimate_depths(self.group.matrix, self.threads)

    @cached_property
    def nuisance_roles(self) -> tuple[str, ...]:
        """The columns of `group.cells` that define the strata within which genes are centred."""
        roles = ("batch",) if self.plain_correlation else ("sample", "origin", "batch")
        present_roles = [role for role in roles if role in self.group.cells]
        # Ignoring an origin with no effect gives the parts of a split library the same network as the whole.
        return tuple(role for role in present_roles if role != "origin" or self._has_mean_differences(role))

    def _has_mean_differences(self, role: str) -> bool:
        """Return whether any gene's mean differs significantly between the values of the cell column `role`."""
        loadings = self.fit_residuals(role, with_depth=False).mean_loadings
        chi_squared = self.n_cells * (loadings**2).sum(axis=0).max(initial=0)
        return len(loadings) > 1 and chdtrc(len(loadings) - 1, chi_squared) * len(self.columns) < MAX_ORIGIN_P_VALUE

    def fit_residuals(self, *roles: str, with_depth: bool = True) -> Residuals:
        """Fit each gene's mean, and its depth trend if `with_depth`, per combination of the cell columns `roles`."""
        strata = encode_strata(self.group.cells, *roles) if roles else np.zeros(self.n_cells, np.int64)
        depths = self.depths if with_depth else np.zeros(self.n_cells)
        return Residuals.fit_genes(self.group.matrix, self.columns, self.statistics, strata, depths, self.threads)

    @cached_property
    def residuals(self) -> Residuals:
        return self.fit_residuals(*self.nuisance_roles)

    @cached_property
    def retained_loadings(self) -> np.ndarray | None:
        """The between-sample differences that stay in a pooled group's correlations, or None for any other group."""
        if not (self.is_pooled and self.nuisance_roles):
            return None
        from netmox.core.sample_programs import compute_retained_loadings

        cells = self.group.cells.filter([*self.nuisance_roles, "batch_family", "group"])
        return compute_retained_loadings(cells, self.residuals, self.depths, self.statistics)

    @cached_property
    def r(self) -> np.ndarray:
        """The correlations of `residuals` as TFs x genes, with 0 for a TF and itself."""
        if not self.nuisance_roles and not self.depths.any():
            return self.plain_r
        return self.residuals.compute_correlations(self.plain_r, self.tfs, self.threads, self.retained_loadings)

    @cached_property
    def r_within_types(self) -> np.ndarray:
        """The TFs x genes correlations after also centring within cell types."""
        roles = ("cell_type", *self.nuisance_roles)
        if encode_strata(self.group.cells, *roles).max() >= MAX_CELL_TYPE_STRATA:
            roles = ("cell_type", "batch")
        return self.fit_residuals(*roles).compute_correlations(self.plain_r, self.tfs, self.threads)

    @cached_property
    def covariance_share_within(self) -> np.ndarray:
        """The fraction of each pair's covariance that lies within the strata of `nuisance_roles`, as TFs x genes."""
        loadings = self.fit_residuals(*self.nuisance_roles, with_depth=False).mean_loadings
        between = sum_tf_gene_products(loadings, np.ones(len(loadings)), self.tfs, self.threads)
        within = np.abs(self.plain_r - between)
        return np.divide(within, within + np.abs(between), out=np.ones_like(within), where=between != 0)

    @cached_property
    def plain_r(self) -> np.ndarray:
        """The uncorrected Pearson correlations as TFs x genes, with 0 for a TF and itself."""
        matrix, statistics, threads = self.group.matrix, self.statistics, self.threads
        if not len(self.tfs):
            return np.zeros((0, len(self.columns)), np.float32)
        if self._load_products:
            rows = np.flatnonzero(self.group.genes.is_regulator).searchsorted(self.columns[self.tfs])
            products = self._load_products()[rows].take(self.columns, axis=1)
        elif self.device == "cpu":
            selector = create_gene_selector(self.tfs, len(self.columns))
            products = compute_cpu_products(matrix, self.columns, selector, statistics, threads)
        else:
            from netmox.core.device_products import compute_device_products

            products = compute_device_products(matrix, self.columns, self.tfs, statistics.mean, self.device, threads)
        products /= statistics.sd[self.tfs, None] * self.n_cells
        products /= statistics.sd
        r = np.clip(products, -1, 1, out=products).astype(np.float32, order="C", copy=False)
        r[np.arange(len(self.tfs)), self.tfs] = 0
        return r

    @cached_property
    def fdr(self) -> FalseDiscoveryRates:
        """The false discovery rates of `r`, against permuting one gene within the segments of `residuals`."""
        scales = self.residuals.compute_scales(self.retained_loadings)
        variance, third_moment = self.residuals.compute_null_moments(scales, self.tfs, self.threads)
        # Genes that vary in different segments have no null variance, which would magnify rounding error.
        np.maximum(variance, 1 / max(self.residuals.degrees_of_freedom.sum(), 1), out=variance)
        if not self.plain_correlation:
            variance += SYSTEMATIC_ERROR_OF_R**2
        third_moment /= variance
        sd = np.sqrt(variance, out=variance)
        third_moment /= sd
        return FalseDiscoveryRates(np.divide(self.r, sd, out=sd), third_moment, self.threads)
