"""Regulons: the union of the leading edges of a TF's enriched motifs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from netmox.io.signatures.signature import ACTIVATING, REPRESSING, Signature
from netmox.methods.scenic.cistarget import NO_ANNOTATION, EnrichedMotif

MIN_QVALUE = 1e-10  # A motif with a smaller similarity q-value scores as a directly annotated one.


def unite_regulons(motifs: Iterable[EnrichedMotif], genes: Sequence[str]) -> list[Signature]:
    """Return a regulon for each TF and sign of `motifs`, sorted by TF. A gene has its maximum weight in any module."""
    motifs_by_regulon = defaultdict(list)
    for motif in motifs:
        if len(motif.leading_edge):
            motifs_by_regulon[genes[motif.module.tf], REPRESSING in motif.module.context].append(motif)
    regulons = []
    for (tf, is_repressing), members in sorted(motifs_by_regulon.items()):
        weights: dict[str, float] = {}
        for motif in members:
            targets, target_weights = motif.module.genes[motif.leading_edge], motif.module.weights[motif.leading_edge]
            for target, weight in zip(targets.tolist(), target_weights.tolist(), strict=True):
                weights[genes[target]] = max(weight, weights.get(genes[target], weight))
        best = max(members, key=lambda motif: motif.nes)
        name, sign = (f"{tf}(-)", REPRESSING) if is_repressing else (f"{tf}(+)", ACTIVATING)
        score = max(map(_compute_score, members))
        regulons.append(Signature(name, weights, tf, (sign, f"{best.motif}.png"), score, best.nes))
    return regulons


def _compute_score(motif: EnrichedMotif) -> float:
    """Return the NES of `motif`, discounted if it is annotated by similarity or by orthology."""
    if motif.annotation is NO_ANNOTATION:
        return motif.nes
    similarity = math.log(max(motif.annotation.qvalue, MIN_QVALUE), MIN_QVALUE)
    return motif.nes * similarity * motif.annotation.identity
