"""A damaged reference directory is rejected, and a damaged cache entry is replaced."""

import json
import re
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pandas as pd
import pytest

import netmox
from netmox.priors import manifest
from netmox.priors.directory import ReferenceDirectory
from netmox.runtime.errors import InputError
from priors.helpers import make_options, open_cached_references, read_directory
from priors.mirror_server import MirrorServer
from support import ROOT, run_cli

DAMAGE = {
    "truncated": lambda data: data[: len(data) // 2],
    "edited": lambda data: data[:-3] + bytes([data[-3] ^ 1]) + data[-2:],
    "extended": lambda data: data + b"X\n",
    "emptied": lambda data: b"",
}
SOURCE_FILES = ("tfs.txt", "aliases.tsv.gz", "motifs.jaspar", "promoters.fa.gz", "ppi.tsv.gz")
EVALUATION_FILES = ("validation/trrust.feather", "chip/remap.feather", "gene_sets/kegg.gmt.gz")
DERIVED_FILES = ("derived/motifs-*", "derived/ppi-*", "derived/cistarget-*")
PRIORS = ("motifs", "ppi", "cistarget")


@pytest.fixture(scope="module")
def complete_references(database_files, tmp_path_factory):
    mirror = tmp_path_factory.mktemp("mirror")
    for name, data in database_files.items():
        (mirror / name).write_bytes(data)
    return netmox.references(mirror / "refs", mirror=str(mirror), databases="remap")


@pytest.fixture
def directory(complete_references, tmp_path):
    return shutil.copytree(complete_references, tmp_path / "refs")


@pytest.fixture
def format_1_directory(tmp_path):
    with tarfile.open(ROOT / "tests/released/0.2.2.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "references"


def corrupt_file(directory, pattern, kind):
    (path,) = directory.glob(pattern)
    if kind == "missing":
        path.unlink()
    else:
        path.write_bytes(DAMAGE[kind](path.read_bytes()))
    return path


def drop_last_lines(path, line_count):
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-line_count]))


def read_all_files(directory):
    references = ReferenceDirectory(directory)
    references.load_priors(PRIORS, make_options(), 1)
    references.load_priors(PRIORS, make_options(motif_pseudocount=0.01, ppi_min_score=500), 1)
    return references.load_truth_sets("validation"), references.load_truth_sets("chip"), references.load_gene_sets()


def test_manifest_lists_every_file(directory):
    records = ReferenceDirectory(directory).manifest["files"]
    sizes = {name: len(data) for name, data in read_directory(directory).items() if name != "manifest.json"}
    assert {name: record["bytes"] for name, record in records.items()} == sizes
    assert all(read_all_files(directory))


@pytest.mark.parametrize("kind", [*DAMAGE, "missing"])
@pytest.mark.parametrize("name", [*SOURCE_FILES, *EVALUATION_FILES])
def test_damaged_file_is_named_with_the_fix(directory, name, kind):
    path = corrupt_file(directory, name, kind)
    with pytest.raises(InputError, match=f"{re.escape(str(path))} .*rebuild the directory with `netmox references`"):
        read_all_files(directory)


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("pattern", DERIVED_FILES)
def test_damaged_derived_file_is_rejected_and_may_be_deleted(directory, pattern, kind):
    prior = pattern.removeprefix("derived/").removesuffix("-*")
    expected = getattr(ReferenceDirectory(directory).load_priors([prior], make_options(), 1), prior)
    path = corrupt_file(directory, pattern, kind)
    with pytest.raises(InputError, match=f"{path.name} is damaged.*Delete it"):
        read_all_files(directory)
    path.unlink()
    np.testing.assert_equal(
        vars(getattr(ReferenceDirectory(directory).load_priors([prior], make_options(), 1), prior)), vars(expected)
    )


def test_damaged_cistarget_database_is_rejected(mirror_server, tmp_path):
    directory = netmox.references(tmp_path / "refs", databases="cistarget_v10_10kb")
    corrupt_file(directory, "cistarget.npz", "edited")
    with pytest.raises(InputError, match=r"cistarget\.npz is damaged: its SHA-256"):
        ReferenceDirectory(directory).load_priors(["cistarget"], make_options(), 1)


@pytest.mark.parametrize(
    "keys", [["files"], ["species"], ["files", "tfs.txt"], ["files", "tfs.txt", "bytes"], ["sources", "ppi"]], ids=str
)
def test_manifest_that_lost_an_entry_is_rejected(directory, keys):
    parent = manifest = json.loads((directory / "manifest.json").read_text())
    for key in keys[:-1]:
        parent = parent[key]
    del parent[keys[-1]]
    (directory / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=r"manifest\.json is damaged.*rebuild"):
        ReferenceDirectory(directory)


def test_only_files_that_are_read_are_hashed_and_only_once(directory, monkeypatch):
    hashed, sha256 = [], manifest.compute_sha256
    monkeypatch.setattr(manifest, "compute_sha256", lambda path: hashed.append(path.name[:4]) or sha256(path))
    for _ in range(2):
        references = ReferenceDirectory(directory)
        assert references.load_priors(["ppi"], make_options(), 1).ppi
        assert references.vocabulary.tfs
    assert sorted(hashed) == ["alia", "ppi-", "tfs."]


@pytest.mark.slow
def test_every_entry_point_rejects_a_truncated_tf_list(study, study_references, tmp_path):
    directory, cells = shutil.copytree(study_references, tmp_path / "refs"), study / "simulated.h5ad"
    drop_last_lines(directory / "tfs.txt", 3)
    edges = pd.DataFrame({"source": ["A"], "target": ["B"], "weight": [1.0]})
    for call in (
        lambda: netmox.run(cells, references=directory, outdir=tmp_path / "out"),
        lambda: netmox.check(cells, references=directory),
        lambda: netmox.infer(cells, method="pearson", references=directory),
        lambda: netmox.evaluate(edges, references=directory),
        lambda: netmox.compare(edges, edges, references=directory),
    ):
        with pytest.raises(InputError, match=r"tfs\.txt is damaged"):
            call()
    processes = [run_cli("infer", cells, "--references", directory, "--output", tmp_path / "edges.tsv")]
    for script, *arguments in (["derive_priors.py", "pearson"], ["collect_truths.py"]):
        command = [sys.executable, ROOT / "bin" / script, directory, *arguments]
        processes.append(subprocess.run(command, cwd=tmp_path, capture_output=True, text=True))
    for process in processes:
        assert process.returncode == 2
        assert re.fullmatch(r"Error: \S+tfs\.txt is damaged.*\n", process.stderr)


def test_run_rejects_a_damaged_truth_set_before_reading_cells(study, study_references, tmp_path, monkeypatch):
    directory = shutil.copytree(study_references, tmp_path / "refs")
    corrupt_file(directory, "chip/*", "edited")
    monkeypatch.setattr("netmox.workflow.local_executor.LocalExecutor.run", None)
    with pytest.raises(InputError, match=r"chip\.feather is damaged"):
        netmox.run(study / "simulated.h5ad", references=directory, outdir=tmp_path / "out")


def test_rebuilding_repairs_the_directory(mirror_server, tmp_path):
    expected = read_directory(directory := netmox.references(tmp_path / "refs"))
    corrupt_file(directory, "tfs.txt", "truncated")
    corrupt_file(directory, "manifest.json", "emptied")
    assert read_directory(netmox.references(directory)) == expected


@pytest.mark.parametrize("pattern", ["tfs.txt", "derived/ppi-*", "manifest.json"])
def test_damaged_directory_in_the_cache_is_rebuilt(mirror_server, pattern):
    expected = read_directory(directory := open_cached_references(["ppi"]).path)
    corrupt_file(directory, pattern, "edited")
    assert read_directory(open_cached_references(["ppi"]).path) == expected


def test_damaged_download_in_the_cache_is_fetched_again(mirror_server, cache_directory, synthetic_databases):
    open_cached_references()
    (path,) = cache_directory.glob(f"downloads/*/{MirrorServer({}).get_file_name('animaltfdb')}")
    drop_last_lines(path, 5)
    assert open_cached_references().vocabulary.tfs == sorted(synthetic_databases.tfs)
    assert mirror_server.count_requests("animaltfdb") == 2


@pytest.mark.parametrize("archive_path", sorted(ROOT.glob("tests/released/*.tar.xz")), ids=lambda path: path.name)
def test_released_directory_opens_without_a_warning(archive_path, tmp_path, caplog):
    with tarfile.open(archive_path) as archive:
        archive.extractall(tmp_path, filter="data")
    assert all(read_all_files(tmp_path / "references")[:2])
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, kind) for name in ("tfs.txt", "ppi.tsv.gz") for kind in [*DAMAGE, "missing"]),
        *((name, kind) for name in ("motifs.jaspar", "promoters.fa.gz", "chip/*") for kind in ("truncated", "emptied")),
        ("derived/motifs-*", "truncated"),
    ],
)
def test_damaged_format_1_directory_is_rejected(format_1_directory, name, kind):
    path = corrupt_file(format_1_directory, name, kind)
    with pytest.raises(InputError, match=path.name):
        read_all_files(format_1_directory)


@pytest.mark.parametrize("derived", ["ppi", "motifs"])
def test_either_derived_file_of_format_1_reveals_lost_tfs(format_1_directory, derived):
    for path in format_1_directory.glob("derived/*"):
        if not path.name.startswith(derived):
            path.unlink()
    drop_last_lines(format_1_directory / "tfs.txt", 6)
    with pytest.raises(InputError, match=r"tfs\.txt is damaged: it lacks"):
        ReferenceDirectory(format_1_directory)


def test_format_1_motifs_that_lost_a_whole_matrix_give_one_warning(format_1_directory, caplog):
    drop_last_lines(format_1_directory / "motifs.jaspar", 5)
    for _ in range(2):
        ReferenceDirectory(format_1_directory)
    assert caplog.text.count("changed after the build") == 1
