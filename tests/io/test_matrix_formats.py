"""Every supported form of a matrix gives the same network, and an invalid one an error that names the cause."""

import gzip
import logging

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import netmox
from input_cases import read_dense, save_h5ad
from netmox import InputError
from netmox.io.matrix.cell_matrix import open_cell_matrix
from netmox.io.matrix.gzip_dataset import GzipDataset
from netmox.io.symbols import GeneSymbolResolver
from netmox.settings.cells import ReadSettings
from support import SMALL_TFS, read_table, simulate_small_counts


def infer_network(data, **options):
    options = ({} if "references" in options else {"tfs": SMALL_TFS}) | options
    return netmox.infer(data, method="pearson", **options)


def assert_expected_network(data, rename=None, **options):
    expected = infer_network(simulate_small_counts())
    result = infer_network(data, **options)
    if rename:
        result[["source", "target"]] = result[["source", "target"]].map(lambda name: rename.get(name, name))
    pd.testing.assert_frame_equal(result, expected, check_exact=True)


def compute_log_values(adata):
    return np.log1p(adata.X.toarray() / adata.X.toarray().sum(axis=1, keepdims=True) * 1e4)


@pytest.mark.parametrize("layout", [scipy.sparse.csr_matrix, scipy.sparse.csc_matrix, lambda x: x.toarray()])
@pytest.mark.parametrize("dtype", ["uint16", "int64", "float64"])
@pytest.mark.parametrize("compression", [None, "gzip", "lzf"])
def test_every_layout_and_dtype_gives_same_network(tmp_path, layout, dtype, compression):
    adata = simulate_small_counts()
    adata.X = layout(adata.X.astype(dtype))
    assert_expected_network(save_h5ad(adata, tmp_path, compression=compression))
    assert_expected_network(adata)


def test_int64_indptr_with_int32_indices_is_read(tmp_path):
    path = save_h5ad(simulate_small_counts(), tmp_path)
    with h5py.File(path, "a") as file:
        offsets = file["X/indptr"][...].astype(np.int64)
        del file["X/indptr"]
        file["X/indptr"] = offsets
    assert_expected_network(path)


def test_views_backed_files_and_data_frames_give_same_network(tmp_path):
    adata = simulate_small_counts()
    before = adata.X.copy()
    assert_expected_network(adata[:, ::-1])
    assert_expected_network(adata.to_df())
    assert_expected_network(adata.to_df().T)
    backed = anndata.read_h5ad(save_h5ad(adata, tmp_path), backed="r")
    assert_expected_network(backed)
    backed.file.close()
    assert (before != adata.X).nnz == 0


@pytest.mark.parametrize("location", ["raw", "layers/counts", "layers/soupx"])
def test_counts_are_selected_from_raw_or_any_layer(tmp_path, location, caplog):
    adata = simulate_small_counts()
    if location == "raw":
        adata.raw = adata.copy()
    else:
        adata.layers[location.removeprefix("layers/")] = adata.X.copy()
    adata.layers["unspliced"] = (adata.X > 3).astype(np.float32)
    adata.X = compute_log_values(adata) - 2
    with caplog.at_level(logging.INFO):
        assert_expected_network(save_h5ad(adata, tmp_path))
    assert f"{location} contains counts" in caplog.text
    assert_expected_network(adata)


def test_two_count_layers_require_layer_option():
    adata = simulate_small_counts()
    adata.layers.update(first=adata.X.copy(), second=(adata.X > 1).astype(np.float32))
    adata.X = compute_log_values(adata)
    with pytest.raises(InputError, match=r"layers/first, layers/second.*with layer"):
        infer_network(adata)
    assert_expected_network(adata, layer="first")


def test_log_values_are_not_logged_twice(run_small):
    adata = simulate_small_counts()
    adata.X = compute_log_values(adata)
    expected = np.corrcoef(adata.X[:, 0], adata.X[:, 5])[0, 1]
    output_directory = run_small(adata, plain_correlation=True)
    for edges in (
        infer_network(adata, plain_correlation=True),
        read_table(output_directory / "networks/cells/all/pearson.tsv"),
    ):
        assert edges.set_index(["source", "target"]).r["TF0", "G5"] == pytest.approx(expected, abs=1e-6)
    assert read_table(output_directory / "qc/cells.tsv")["values"].tolist() == ["log"]
    assert read_table(output_directory / "qc/genes.tsv").hvg_method.tolist() == ["seurat"]


def test_tpm_is_logged_once_by_run(run_small):
    adata = simulate_small_counts()
    expected = np.corrcoef(compute_log_values(adata)[:, [0, 5]].T)[0, 1]
    adata.X = np.expm1(compute_log_values(adata)) * 100
    output_directory = run_small(adata, plain_correlation=True)
    edges = read_table(output_directory / "networks/cells/all/pearson.tsv").set_index(["source", "target"])
    assert edges.r["TF0", "G5"] == pytest.approx(expected, abs=1e-6)
    assert read_table(output_directory / "qc/cells.tsv")["values"].tolist() == ["linear"]


def test_scaled_values_are_accepted_only_by_infer(run_small):
    adata = simulate_small_counts()
    adata.X = compute_log_values(adata) - compute_log_values(adata).mean(axis=0)
    with pytest.raises(InputError, match="only scaled values"):
        run_small(adata)
    assert np.allclose(
        infer_network(adata).r, infer_network(simulate_small_counts(), plain_correlation=True).r, atol=1e-5
    )
    assert np.isfinite(netmox.infer(adata, method="aex", tfs=SMALL_TFS, epochs=2).weight).all()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_first_non_finite_value_is_reported(run_small, value):
    adata = simulate_small_counts()
    adata.X = adata.X.toarray()
    adata.X[[77, 90], [8, 3]] = value
    for call in (infer_network, run_small):
        with pytest.raises(InputError, match=f"Cell c77 has the value {value} for G8"):
            call(adata)


def test_fraction_outside_probed_cells_is_rejected_in_counts():
    adata = simulate_small_counts(n_cells=3000)
    adata.X.data[adata.X.indptr[100]] = 1.5
    with pytest.raises(InputError, match=r"c100 has the value 1.5.*values linear"):
        infer_network(adata)


@pytest.mark.parametrize("genes_in_rows", [True, False])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("m.csv", {}),
        ("m.tsv.gz", {"sep": "\t"}),
        ("m.csv", {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"}),
        ("m.txt", {"sep": " ", "index_label": False, "quoting": 2}),
    ],
)
def test_text_matrix_gives_same_network_in_any_dialect(tmp_path, genes_in_rows, name, options):
    table = simulate_small_counts().to_df()
    (table.T if genes_in_rows else table).to_csv(tmp_path / name, **options)
    assert_expected_network(tmp_path / name)


def test_total_rows_and_columns_are_excluded(tmp_path):
    table = simulate_small_counts().to_df().T
    table.loc["__no_feature"] = 500
    table.loc["Total"] = table.sum()
    pd.concat([table, table.sum(axis=1).rename("Sum")], axis=1).to_csv(tmp_path / "m.csv")
    assert_expected_network(tmp_path / "m.csv")


def test_orientation_without_tf_list_requires_option_or_barcodes(tmp_path):
    adata = simulate_small_counts()
    adata.to_df().T.to_csv(tmp_path / "m.csv")
    pd.DataFrame({"PseudoTime": range(adata.n_obs)}, index=adata.obs_names).to_csv(tmp_path / "time.csv")
    with pytest.raises(InputError, match="genes_in rows or genes_in columns"):
        infer_network(tmp_path / "m.csv", tfs=None)
    expected = infer_network(adata, tfs=None)
    assert len(expected) == 40 * 39
    pd.testing.assert_frame_equal(infer_network(tmp_path / "m.csv", tfs=None, genes_in="rows"), expected)
    pd.testing.assert_frame_equal(
        infer_network(tmp_path / "m.csv", tfs=None, pseudotime=tmp_path / "time.csv"), expected
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b,c\nTF0,1,2,3\nG,1,x,3\nH,1,1,1\n", r"Line 3 \(G\), column b: 'x' is not a number"),
        (",a,b,c\nTF0,1,2,3\nG,1,,3\nH,1,1,1\n", r"Line 3 \(G\), column b: '' is not a number"),
        (",a,b,c\nTF0,1,2,3\nG,1,2,3\nH,1,2,3\nI,1,1\n", "has 2 values, but the header names 3"),
        ("\ta\tb\tc\nTF0\t1,234\t2\t3\nG\t1\t2\t3\n", "thousands or decimals"),
        ("<!DOCTYPE html>\n<html></html>", "web page"),
        ("", "not a matrix"),
    ],
)
def test_invalid_text_matrix_is_rejected(tmp_path, text, message):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        infer_network(tmp_path / "m.csv")


@pytest.mark.parametrize("version", ["", ".12"])
def test_ensembl_ids_require_aliases_or_symbol_column(tmp_path, small_references, version):
    adata = simulate_small_counts()
    symbols, adata.var_names = adata.var_names.copy(), [f"ENSG{i:011}{version}" for i in range(adata.n_vars)]
    with pytest.raises(InputError, match=r"Ensembl IDs.*gene_column.*aliases"):
        infer_network(adata)
    assert_expected_network(adata, references=small_references)
    adata.var["feature_name"] = symbols
    assert_expected_network(save_h5ad(adata, tmp_path))


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_duplicate_symbols_are_summed_and_antibodies_excluded(tmp_path, caplog):
    adata = simulate_small_counts()
    counts = adata.X.toarray()
    half = counts[:, :1] // 2
    counts[:, :1] -= half
    genes = pd.DataFrame(
        {"feature_types": ["Gene Expression"] * 41 + ["Antibody Capture"]}, index=[*adata.var_names, "TF0", "TF1"]
    )
    split = anndata.AnnData(np.hstack([counts, half, 100 + half]), obs=adata.obs, var=genes)
    with caplog.at_level(logging.INFO):
        assert_expected_network(save_h5ad(split, tmp_path))
    assert "summed the features that share a symbol: TF0" in caplog.text


def test_case_variants_and_aliases_match_and_keep_input_spelling(small_references):
    adata = simulate_small_counts()
    adata.var_names = ["OLDTF0", "Tf1", *adata.var_names[2:]]
    edges = infer_network(adata, references=small_references)
    assert set(edges.source) == {"OLDTF0", "Tf1", "TF2", "TF3", "TF4"}


def test_matrix_without_tfs_is_rejected_with_overlap_counts():
    with pytest.raises(InputError, match=r"0 of the 2 TFs. Its first genes are TF0"):
        infer_network(simulate_small_counts(), tfs=["SOX2", "PAX6"])


def test_special_gene_names_are_preserved_as_text(tmp_path, run_small):
    special_names = ["nan", "NA", "None", "007", 'a"b', "<script>", "$(touch x)", "=1+1"]
    adata = simulate_small_counts()
    adata.var_names = [*adata.var_names[:-8], *special_names]
    adata.to_df().T.to_csv(tmp_path / "cells.csv")
    assert set(special_names) < set(infer_network(tmp_path / "cells.csv").target)
    written = read_table(run_small(adata) / "networks/cells/all/pearson.tsv")
    assert {*special_names[:-1], "'=1+1"} < set(written.target)


@pytest.mark.parametrize(("genes_file", "suffix"), [("genes.tsv", ""), ("features.tsv", ".gz"), ("features.tsv", "")])
def test_10x_directory_gives_same_network(tmp_path, genes_file, suffix):
    adata = simulate_small_counts()
    kind = "" if genes_file == "genes.tsv" else "\tGene Expression"
    scipy.io.mmwrite(tmp_path / "GSM1_matrix.mtx", adata.X.T.astype(int))
    (tmp_path / f"GSM1_{genes_file}").write_text("".join(f"ID{name}\t{name}{kind}\n" for name in adata.var_names))
    (tmp_path / "GSM1_barcodes.tsv").write_text("\n".join(adata.obs_names))
    for path in list(tmp_path.iterdir()) if suffix else []:
        path.with_name(path.name + suffix).write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert_expected_network(tmp_path)


def test_damaged_matrix_file_is_rejected(tmp_path):
    path = save_h5ad(simulate_small_counts(), tmp_path, compression="gzip")
    content_bytes = path.read_bytes()
    with h5py.File(path) as file:
        chunk = file["X/data"].id.get_chunk_info(0).byte_offset
    for index, content in enumerate(
        [content_bytes[: len(content_bytes) // 2], content_bytes[:chunk] + bytes(40) + content_bytes[chunk + 40 :]]
    ):
        (tmp_path / f"{index}.h5ad").write_bytes(content)
        with pytest.raises(InputError, match="damaged or truncated"):
            infer_network(tmp_path / f"{index}.h5ad")
    with h5py.File(path, "a") as file:
        file["X/indices"][5] = -3
    with pytest.raises(InputError, match="has feature index 4294967293, expected < 40"):
        infer_network(path)
    (tmp_path / "m.csv.gz").write_bytes(gzip.compress(simulate_small_counts().to_df().to_csv().encode())[:-200])
    with pytest.raises(InputError, match="truncated"):
        infer_network(tmp_path / "m.csv.gz")


@given(
    entries=st.lists(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 9)), max_size=12), min_size=1, max_size=6),
    names=st.lists(st.sampled_from("abcde"), min_size=8, max_size=8),
)
@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_unsorted_duplicate_and_zero_entries_are_summed(entries, names):
    flat = np.array([entry for row in entries for entry in row], dtype=np.int32).reshape(-1, 2)
    offsets = np.cumsum([0, *map(len, entries)])
    matrix = scipy.sparse.csr_matrix((flat[:, 1].astype(np.float32), flat[:, 0], offsets), shape=(len(entries), 8))
    expected = pd.DataFrame(matrix.toarray().T, index=names).groupby(level=0, sort=False).sum().T
    cells = open_cell_matrix(
        anndata.AnnData(matrix, var=pd.DataFrame(index=names)), GeneSymbolResolver(), ReadSettings()
    )
    assert cells.genes == list(expected.columns)
    assert (read_dense(cells) == expected.to_numpy()).all()
    assert len(cells.read(0, len(entries)).values) == np.count_nonzero(expected)


@given(chunk=st.integers(1, 60), bounds=st.tuples(st.integers(0, 100), st.integers(0, 100)), shuffle=st.booleans())
def test_gzip_dataset_matches_h5py(chunk, bounds, shuffle):
    with h5py.File("memory", "w", driver="core", backing_store=False) as file:
        array = file.create_dataset("a", data=np.arange(100) ** 3, chunks=(chunk,), compression="gzip", shuffle=shuffle)
        span = slice(*sorted(bounds))
        assert (GzipDataset.wrap_if_supported(array)[span] == array[span]).all()


@pytest.mark.parametrize(
    ("matrices", "options", "expected"),
    [
        ({"X": "empty", "counts": "counts"}, {}, ("layers/counts", "counts")),
        ({"X": "log", "counts": "empty"}, {}, ("X", "log")),
        ({"X": "log", "counts": "fractional"}, {}, ("layers/counts", "linear")),
        ({"X": "log", "counts": "fractional"}, {"values": "linear"}, ("layers/counts", "linear")),
        ({"X": "log", "counts": "counts"}, {"values": "log"}, ("X", "log")),
        ({"X": "scaled", "lognorm": "log"}, {}, ("layers/lognorm", "log")),
    ],
)
def test_least_processed_matrix_is_selected(matrices, options, expected):
    adata = simulate_small_counts()
    kinds = {"counts": adata.X, "empty": adata.X * 0, "fractional": adata.X * 1.9, "log": compute_log_values(adata)}
    kinds["scaled"] = kinds["log"] - 1
    adata.X = kinds[matrices["X"]]
    adata.layers.update({name: kinds[kind] for name, kind in matrices.items() if name != "X"})
    cells = open_cell_matrix(adata, GeneSymbolResolver(), ReadSettings(**options))
    assert (cells.location, cells.kind) == expected
    assert np.allclose(infer_network(adata, **options).r, infer_network(simulate_small_counts()).r, atol=1e-5)


def test_raw_is_preferred_to_gene_subset_and_uses_var_symbols(tmp_path):
    adata = simulate_small_counts()
    adata.X = compute_log_values(adata)
    adata.raw = adata.copy()
    assert set(infer_network(adata[:, 3:].copy()).source) == set(SMALL_TFS)
    adata = simulate_small_counts()
    symbols, adata.var_names = list(adata.var_names), [f"FBgn{i:07}" for i in range(adata.n_vars)]
    adata.raw = adata.copy()
    adata.X, adata.var["gene_symbols"] = compute_log_values(adata), symbols
    assert_expected_network(save_h5ad(adata, tmp_path))


def test_large_value_outside_probed_cells_is_rejected_in_log_values():
    adata = simulate_small_counts(n_cells=3000)
    adata.X = compute_log_values(adata)
    adata.X[100, 3] = 13_000
    with pytest.raises(InputError, match=r"c100 has the value 13000.*values linear"):
        infer_network(adata)


def test_text_matrix_without_cell_names_is_rejected(tmp_path):
    simulate_small_counts().to_df().to_csv(tmp_path / "columns.csv", index=False)
    simulate_small_counts().to_df().T.to_csv(tmp_path / "rows.csv", header=False)
    for name in ("columns.csv", "rows.csv"):
        with pytest.raises(InputError, match=r"contains numbers .* expected names"):
            infer_network(tmp_path / name)


def test_qc_uses_symbols_when_tf_list_has_ids(tmp_path):
    adata = simulate_small_counts()
    adata.var["gene_symbols"] = [*adata.var_names[:-2], "MT-CO1", "RPL13"]
    adata.var_names = [f"ENSG{i:011}" for i in range(adata.n_vars)]
    (tmp_path / "ids.txt").write_text("\n".join(adata.var_names[:5]))
    options = {"tfs": tmp_path / "ids.txt", "no_download": True, "no_cell_qc": True, "methods": "pearson"}
    output_directory = netmox.run(save_h5ad(adata, tmp_path), outdir=tmp_path / "out", **options)
    assert read_table(output_directory / "qc/genes.tsv")[["mitochondrial", "ribosomal", "tfs"]].iloc[0].tolist() == [
        1,
        1,
        5,
    ]


def test_retained_exception_does_not_keep_file_open(tmp_path, run_small):
    path = save_h5ad(simulate_small_counts(), tmp_path)
    with pytest.raises(InputError) as caught:
        run_small(path, timepoint_key="absent")
    save_h5ad(simulate_small_counts(n_cells=60), tmp_path)
    assert "absent" in str(caught.value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: netmox.run(np.ones((3, 3)), outdir="unused", no_download=True), "an AnnData or a path"),
        (lambda: infer_network(pd.DataFrame()), "no cells"),
        (lambda: infer_network(simulate_small_counts().to_df().reset_index()), "Non-numeric DataFrame columns: index"),
        (lambda: netmox.infer(simulate_small_counts(), method=["pearson"]), "one method"),
    ],
)
def test_invalid_python_argument_is_rejected(call, message):
    with pytest.raises(InputError, match=message):
        call()
