"""The method `consensus`, which infers its own layers from a group's cells."""

import numpy as np

from netmox.consensus.blend import combine_layers
from netmox.consensus.multiplex import Multiplex, join_notes
from netmox.core.expression import Expression
from netmox.core.network import Network
from netmox.methods.coexpression import clr, grnboost2, pidc, ridge
from netmox.methods.common import build_empty_network
from netmox.priors.derived import Priors
from netmox.settings.consensus import ConsensusSettings

LAYERS = {"clr": clr, "grnboost2": grnboost2, "pidc": pidc, "ridge": ridge}


def infer_network(expression: Expression, priors: Priors, settings: ConsensusSettings) -> Network:
    """Apply the aggregator `consensus` to the networks of LAYERS. Each edge has the sign of its correlation."""
    layers, notes = {}, []
    for name, module in LAYERS.items():
        layer = module.infer_network(expression, Priors(), settings)
        if len(layer.pairs):
            layers[name] = Network(layer.pairs, layer.weights.astype(np.float32))
        else:
            notes.append(f"skipped the layer {name}: {layer.note}")
    if not layers:
        return build_empty_network("no layer has an edge")
    network = combine_layers(Multiplex(expression.tfs, len(expression.columns), layers, expression.threads), settings)
    weights = np.where(expression.r.take(network.pairs) < 0, -np.abs(network.weights), np.abs(network.weights))
    return Network(network.pairs, weights, note=join_notes(*notes, network.note))
