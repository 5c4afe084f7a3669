"""Fusion without protein interactions, so that no term describes the TF alone."""

from dataclasses import replace

import numpy as np

from netmox.core.expression import Expression
from netmox.core.network import Network
from netmox.methods.fusion import fusion
from netmox.priors.derived import Priors
from netmox.settings.fusion import FusionSettings

PPI_TERMS = ("from_partners", "from_tf_degree", "from_target_degree")


def infer_network(
    expression: Expression, priors: Priors, settings: FusionSettings, base: Network | None = None
) -> Network:
    """Run fusion without the protein interactions `priors.ppi`, whose terms all favour well-studied TFs.

    `base` is fusion's network of the same inputs, whose other terms are then reused.
    """
    if base is None:
        return fusion.infer_network(expression, replace(priors, ppi=None), settings)
    evidence = {name: values for name, values in base.evidence.items() if name not in PPI_TERMS}
    terms = {name: np.asarray(values) for name, values in evidence.items() if name.startswith("from_")}
    return replace(base, weights=np.sign(base.weights) * fusion.compute_magnitudes(terms), evidence=evidence)
