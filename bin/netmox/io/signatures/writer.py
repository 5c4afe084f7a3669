"""The writer of regulons in pySCENIC's formats."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from netmox.io.output_stream import open_output_stream
from netmox.io.signatures.python_objects import PythonObject, format_pickle, format_yaml
from netmox.io.signatures.signature import Signature, get_format_suffix


def _format_gmt(regulons: Sequence[Signature]) -> bytes:
    """Format a line per regulon: its name, its TF and score, and its genes by descending weight."""
    lines = []
    for regulon in regulons:
        genes = sorted(regulon.weights, key=regulon.weights.__getitem__, reverse=True)
        lines.append("\t".join([regulon.name, f"tf={regulon.tf},score={regulon.score}", *genes]) + "\n")
    return "".join(lines).encode()


def _format_json(regulons: Sequence[Signature]) -> bytes:
    return json.dumps({regulon.name: list(regulon.weights) for regulon in regulons}).encode()


def _convert_to_object(regulon: Signature) -> PythonObject:
    """Return `regulon` with the attributes of ctxcore's class, so that pySCENIC can load it."""
    attributes = {
        "name": regulon.name,
        "transcription_factor": regulon.tf,
        "gene2weight": PythonObject("frozendict.frozendict", [regulon.weights]),
        "gene2occurrence": PythonObject("frozendict.frozendict", [{}]),
        "context": PythonObject("builtins.frozenset", [list(regulon.context)]),
        "score": regulon.score,
        "nes": regulon.nes,
        "orthologous_identity": 0.0,
        "similarity_qvalue": 0.0,
        "annotation": "",
    }
    return PythonObject("ctxcore.genesig.Regulon", state=attributes)


FORMATTERS: dict[str, Callable[[Sequence[Signature]], bytes]] = {
    ".gmt": _format_gmt,
    ".json": _format_json,
    **dict.fromkeys((".yaml", ".yml"), lambda regulons: format_yaml(list(map(_convert_to_object, regulons)))),
    ".dat": lambda regulons: format_pickle(list(map(_convert_to_object, regulons))),
}


def write_regulons(regulons: Sequence[Signature], path: Path) -> None:
    """Write `regulons` in the format of the suffix of `path`, which is a key of `FORMATTERS`."""
    with open_output_stream(path) as stream:
        stream.write(FORMATTERS[get_format_suffix(path)](regulons))
