from collections.abc import Iterable
from dataclasses import dataclass

from netmox.runtime.errors import InputError, format_suggestion


@dataclass(frozen=True)
class DynamicsMethod:
    """A method whose `function`, as module:name, maps (trajectories, settings, context) to [source, target] scores.

    A higher score is a likelier edge, 0 is no edge, and the diagonal is ignored. Only a signed method goes below 0.
    """

    function: str
    label: str
    summary: str
    is_directed: bool = True
    is_random: bool = False
    is_neural: bool = False
    """Whether it trains on the training split, takes NeuralSettings, and takes its `Recipe` as a first argument."""
    compares_sources: bool = False
    """Whether it scores a source relative to the target's other sources, which requires three nodes."""


def _define_classical(function: str, label: str, summary: str, **traits: bool) -> DynamicsMethod:
    return DynamicsMethod(f"netmox.structure.classical.{function}", label, summary, **traits)


def _define_undirected(function: str, label: str, summary: str, **traits: bool) -> DynamicsMethod:
    return _define_classical(f"undirected:{function}", label, summary, is_directed=False, **traits)


def _define_neural(label: str, summary: str) -> DynamicsMethod:
    function = "netmox.structure.neural.training:infer_scores"
    return DynamicsMethod(function, label, summary, is_random=True, is_neural=True)


_TREES = {"is_random": True, "compares_sources": True}
DYNAMICS_METHODS = {
    "linear": _define_classical("linear:infer_scores", "linear", "Robust regression of changes on states"),
    "ppcor": _define_undirected("infer_ppcor", "ppcor", "Partial Spearman correlation"),
    "tigress": _define_undirected("infer_tigress", "TIGRESS", "Stability selection on the lasso path", is_random=True),
    "aracne": _define_undirected("infer_aracne", "ARACNe", "Mutual information without indirect edges"),
    "clr": _define_undirected("infer_clr", "CLR", "Mutual information as z-scores per node"),
    "pidc": _define_undirected("infer_pidc", "PIDC", "Unique information in triples of nodes", compares_sources=True),
    "scribe": _define_classical("scribe:infer_scores", "Scribe", "Restricted directed information", is_random=True),
    "dyngenie3": _define_classical("dyngenie3:infer_scores", "dynGENIE3", "Forests of production rates", **_TREES),
    "xgbgrn": _define_classical("xgbgrn:infer_scores", "XGBGRN", "Boosted trees of production rates", **_TREES),
    "nri": _define_neural("NRI", "A variational autoencoder whose latent variable is the graph"),
    "acd": _define_neural("ACD", "NRI with a smaller output variance"),
    "mpm": _define_neural("MPM", "NRI with recurrent interactions between relations"),
    "isidg": _define_neural("iSIDG", "NRI that prunes its graph during training"),
    "rcsi": _define_neural("RCSI", "iSIDG with a reservoir and bi-level optimisation"),
}


def resolve_dynamics_methods(requested_names: Iterable[str]) -> list[str]:
    """Validate and deduplicate method names, ignoring case, and expand the aliases `all`, `classical` and `neural`."""
    expansions = {name: [name] for name in DYNAMICS_METHODS} | {
        "all": list(DYNAMICS_METHODS),
        "classical": [name for name, method in DYNAMICS_METHODS.items() if not method.is_neural],
        "neural": [name for name, method in DYNAMICS_METHODS.items() if method.is_neural],
    }
    names = [name.lower() for name in requested_names]
    for name in names:
        if name not in expansions:
            raise InputError(f"Unknown trajectory inference method '{name}'. {format_suggestion(name, expansions)}")
    return list(dict.fromkeys(member for name in names for member in expansions[name]))
