"""pySCENIC's signature files. tests/cli/test_pyscenic_ctx.py exchanges them with pySCENIC itself."""

import os
import pickle
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netmox.io.signatures.reader import read_signatures
from netmox.io.signatures.signature import Signature
from netmox.io.signatures.writer import write_regulons
from netmox.runtime.errors import InputError

NAMES = st.text(min_size=1, max_size=8) | st.sampled_from(["NA", "null", "1e5", "NO", "2021-03-01"])
NUMBERS = st.floats(allow_nan=False)
SIGNATURES = st.builds(Signature, NAMES, st.dictionaries(NAMES, NUMBERS), NAMES, st.tuples(NAMES), NUMBERS, NUMBERS)
REGULON = Signature("SOX2(-)", {"NES": 2.5, "NA": 1e-05}, "SOX2", ("repressing",))


@pytest.mark.parametrize("suffix", [".yaml", ".dat", ".yml.gz"])
@settings(derandomize=True, deadline=None, max_examples=25)
@given(regulons=st.lists(SIGNATURES, max_size=3))
def test_object_formats_keep_every_field(tmp_path_factory, suffix, regulons):
    write_regulons(regulons, path := tmp_path_factory.getbasetemp() / f"regulons{suffix}")
    assert read_signatures(path) == regulons


@pytest.mark.parametrize("suffix", [".gmt", ".json", ".GMT.gz"])
def test_text_formats_keep_genes_and_sign(tmp_path, suffix):
    write_regulons([REGULON], path := tmp_path / f"regulons{suffix}")
    assert read_signatures(path) == [replace(REGULON, weights={"NES": 1.0, "NA": 1.0})]


@pytest.mark.parametrize("suffix", [".yaml", ".dat"])
def test_truncated_file_is_rejected(tmp_path, suffix):
    write_regulons([REGULON], path := tmp_path / f"regulons{suffix}")
    path.write_bytes(path.read_bytes()[:90])
    with pytest.raises(InputError, match="is truncated"):
        read_signatures(path)


def test_functions_named_in_a_file_are_not_called(tmp_path):
    class DirectoryMaker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "created"),)

    (tmp_path / "call.dat").write_bytes(pickle.dumps([DirectoryMaker()]))
    (tmp_path / "call.yaml").write_text(f"- !!python/object/apply:os.mkdir ['{tmp_path / 'created'}']")
    for name in ("call.dat", "call.yaml"):
        with pytest.raises(InputError, match="not a list of pySCENIC's signatures"):
            read_signatures(tmp_path / name)
    assert not (tmp_path / "created").exists()
