"""The reader of signatures in any of pySCENIC's formats."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from netmox.io.edges.regulon_files import (
    is_repressing_regulon,
    parse_regulon_tf,
    read_json_regulons,
    read_regulon_file,
)
from netmox.io.files import open_text, require_existing_path
from netmox.io.signatures.python_objects import PythonObject, parse_pickle, parse_yaml
from netmox.io.signatures.signature import ACTIVATING, REPRESSING, Signature, get_format_suffix
from netmox.io.tables import read_gmt_lines, unescape_formula
from netmox.runtime.errors import InputError

PICKLE_SUFFIXES = (".dat", ".p", ".pkl", ".pickle")
YAML_SUFFIXES = (".yaml", ".yml")
SIGNATURE_SUFFIXES = (".gmt", ".json", *YAML_SUFFIXES, *PICKLE_SUFFIXES)


def read_signatures(path: str | Path) -> list[Signature]:
    """Read GMT, JSON, YAML, a pickle or, under any other suffix, the motif table of `pyscenic ctx`.

    The rows of a motif table are united by TF and sign, with each gene's maximum weight. GMT and JSON have no weights.
    """
    suffix = get_format_suffix(path := require_existing_path(path))
    if suffix == ".gmt":
        return [_create_signature(name, fields[1:]) for name, fields in read_gmt_lines(path) if name[0] != "#"]
    if suffix == ".json":
        return [_create_signature(name, genes) for name, genes in read_json_regulons(path).items()]
    if suffix in SIGNATURE_SUFFIXES:
        return _read_python_objects(path)
    if (edges := read_regulon_file(path)) is None:
        raise InputError(f"{path} is not the motif table of `pyscenic ctx`, or a .gmt, .json, .yaml or .dat file.")
    signatures = []
    for source, rows in edges.groupby("source"):
        name = unescape_formula(source if is_repressing_regulon(source) else f"{source}(+)")
        weights = rows.groupby("target", sort=False)["importance"].max().to_dict()
        logo = f"{rows['motif'].iloc[rows['nes'].argmax()]}.png"
        signatures.append(Signature(name, weights, parse_regulon_tf(name), (*_get_sign_context(name), logo)))
    return signatures


def _get_sign_context(name: str) -> tuple[str]:
    return (REPRESSING if is_repressing_regulon(name) else ACTIVATING,)


def _create_signature(name: str, genes: list[Any]) -> Signature:
    return Signature(name, {str(gene): 1.0 for gene in genes if gene}, parse_regulon_tf(name), _get_sign_context(name))


def _read_python_objects(path: Path) -> list[Signature]:
    """Read a list of ctxcore's `Regulon` or `GeneSignature` objects from the YAML file or pickle `path`."""
    try:
        if get_format_suffix(path) in YAML_SUFFIXES:
            with open_text(path) as file:
                records = parse_yaml(file)
        else:
            with pa.input_stream(path) as stream:
                records = parse_pickle(stream.read())
        return [_convert_attributes(record.state) for record in records]
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is truncated or is not a list of pySCENIC's signatures ({error}).") from None


def _convert_attributes(attributes: dict[str, Any]) -> Signature:
    """Build a signature from the `attributes` of a serialised `Regulon` or `GeneSignature` of ctxcore."""
    name = _convert_text(attributes["name"])
    return Signature(
        name=name,
        weights={_convert_text(gene): _convert_number(x) for gene, x in _get_items(attributes["gene2weight"]).items()},
        tf=_convert_text(attributes.get("transcription_factor", parse_regulon_tf(name))),
        context=tuple(sorted(map(_convert_text, _get_items(attributes.get("context", []))))),
        score=_convert_number(attributes.get("score", 0.0)),
        nes=_convert_number(attributes.get("nes", 0.0)),
    )


def _get_items(collection: Any) -> Any:
    """Return the items of a frozendict or a frozenset. frozendict 1 stores them in the attribute `_dict`."""
    if not isinstance(collection, PythonObject):
        return collection
    return collection.arguments[0] if collection.arguments else collection.state["_dict"]


def _convert_text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected a name, got an object of type {type(value).__name__}")
    return value


def _convert_number(value: Any) -> float:
    """Convert a number, or a NumPy scalar, which is stored as its dtype and its bytes."""
    if not isinstance(value, PythonObject):
        return float(value)
    dtype, data = value.arguments
    return float(np.frombuffer(data, dtype.state[1] + dtype.arguments[0])[0])
