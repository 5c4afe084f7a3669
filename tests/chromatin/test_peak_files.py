"""The files that give peaks, links and base GRNs, and the checks of their assembly."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from peak_accuracy import GENE_BOUNDS, score_crispr_pairs
from scipy import sparse

from netmox import InputError
from netmox.io.symbols import GeneSymbolResolver
from netmox.priors.evidence import read_evidence_edges
from netmox.priors.peaks.intervals import find_nearby_pairs, tabulate_peaks
from netmox.priors.peaks.links import read_linked_peaks
from netmox.priors.peaks.matrix import open_peak_matrix
from netmox.settings.fusion import EvidenceSettings

START_SITES = "chr1\t100000\t100001\tA\t0\t+\nchr1\t900000\t900001\tB\t0\t-\n"
INTERVALS = st.lists(st.tuples(st.sampled_from("12"), st.integers(0, 40), st.integers(1, 20)), min_size=1, max_size=8)


@pytest.fixture
def read_links(tmp_path):
    """A function from the texts of file options to the weight of each (peak start, gene)."""

    def read_link_weights(link_column="", **texts):
        paths = {name: tmp_path / name for name in ("start_sites", *texts)}
        for name, text in ({"start_sites": START_SITES} | texts).items():
            paths[name].write_text(text)
        links = read_linked_peaks(
            EvidenceSettings(link_column=link_column, **paths), None, GeneSymbolResolver(), 1
        ).links
        keys = zip(links.peaks[links.pairs[:, 0], 1].tolist(), links.genes[links.pairs[:, 1]].tolist(), strict=True)
        return dict(zip(keys, links.weights.astype(float).round(2).tolist(), strict=True))

    return read_link_weights


@given(INTERVALS, INTERVALS, st.integers(0, 10))
def test_nearby_pairs_match_the_distances_between_all_bases(first, second, max_distance):
    distances = {
        (i, j): min(abs(a - b) for a in range(start, start + width) for b in range(other, other + other_width))
        for i, (chromosome, start, width) in enumerate(first)
        for j, (other_chromosome, other, other_width) in enumerate(second)
        if chromosome == other_chromosome
    }
    tables = (tabulate_peaks([(name, start, start + width) for name, start, width in rows]) for rows in (first, second))
    pairs = find_nearby_pairs(*tables, max_distance).to_numpy().tolist()
    assert sorted(pairs) == [[*key, distance] for key, distance in distances.items() if distance <= max_distance]


def test_weight_falls_with_distance_and_is_shared_between_genes(read_links):
    peaks = "chr1\t99900\t100100\nchr1\t110000\t110500\nchr1\t200001\t200500\n"
    assert read_links(open_chromatin=peaks) == {(99900, "A"): 1, (110000, "A"): 0.5}
    shared = read_links(open_chromatin=peaks, start_sites=START_SITES + "chr1\t100001\t100002\tC\t0\t-\n")
    assert (shared[99900, "A"], shared[110000, "A"]) == (0.5, 0.25)


@pytest.mark.parametrize(
    "table",
    [
        "#chr\tstart\tend\tname\tTargetGene\tABC.Score\tScore\nchr1\t400000\t400500\tx\tA\t0.1\t0.8\n"
        "chr1\t500000\t500500\ty\tA\t0.9\t0\nchr1\t600000\t600500\ty\tA\t0.9\tNA\n",
        '"Peak1","Peak2","coaccess"\n"1","chr1_99900_100100","chr1_400000_400500",0.4\n'
        '"2","chr1_500000_500500","chr1_99900_100100",-0.2\n',
        "seqnames,start,end,score,gene,peak\nchr1,100000,400250,0.2,A,chr1-400000-400500\n",
        "\ufeffMy links;;\r\nPeak;Gene;Score\r\n;;\r\nchr1:400000-400500;a;0,3\r\n",
        "chr1:400000-400500\tA\nchr1:500000-500500\tNOT_A_GENE\n",
        "1\t400000\t400500\tA\t7\n",
        "peak,gene,distance,cor,pvalue\nchr1.400000.400500,A,-3,0.5,0.1\nchr1.500000.500500,A,4,-0.5,0.1\n",
        "Peak\tPeakRanges\tGene\trObs\n7\tchr1:400000-400500\tA\t0.5\n",
        "chr1\t400000\t400500\tA\t0.5\t+\nchr1\t500000\t500500\tA\t-0.5\t+\n",
        "chr1\t400000\t400500\tA\t0\t+\n",
    ],
)
def test_each_link_format_gives_its_distant_link(read_links, table):
    assert read_links(peak_gene_links=table) == {(400000, "A"): 1}


def test_table_replaces_the_distal_links_of_its_genes_in_open_peaks(read_links):
    peaks = "".join(f"chr1\t{start}\t{start + 200}\n" for start in (99900, 110000, 400400, 910000))
    table = "chr1:400000-400500\tA\t1\nchr1:500000-500500\tA\t1\nchr1:99900-100100\tA\t0.1\n"
    assert read_links(open_chromatin=peaks, peak_gene_links=table) == {
        (99900, "A"): 1,
        (400400, "A"): 1,
        (910000, "B"): 0.5,
    }


@pytest.mark.parametrize(
    ("table", "column", "message"),
    [
        ("tf,target\nA,B\n", "", "not a table of peak-gene links"),
        ("chr1\t5\t9\n", "", "has peaks but no genes"),
        ("peak,gene,score\nchr1:5-9,A,1\nchr1:5-9,A,high\n", "", "line 3"),
        ("peak,gene,score\nchr1:5-9,A,0\n", "", "no link with a positive score"),
        ("peak,gene,score\nchr1:5-9,Z,1\n", "", "No gene of"),
        ("peak,gene,score\nchr1:5-9,A,1\n", "scor", "Did you mean 'score'"),
        ("region,target,importance,rho\nchr1:5-9,A,1,1\n", "", "several numeric columns: importance, rho"),
        ("peak,gene,pvalue\nchr1:5-9,A,1\n", "pvalue", "named like a p-value or rank"),
    ],
)
def test_invalid_link_tables_are_rejected_with_cause(read_links, table, column, message):
    with pytest.raises(InputError, match=message):
        read_links(column, peak_gene_links=table)


@pytest.mark.parametrize("name", ["ABC_K562_Fulco2019_genes", "scE2G_K562_chr22", "FANTOM5"])
def test_real_link_tables_keep_majority_of_links(real_data, name):
    path = real_data / f"references/enhancers/{name}.hg38.tsv.gz"
    settings = EvidenceSettings(peak_gene_links=path, start_sites=real_data / GENE_BOUNDS)
    links = read_linked_peaks(settings, None, GeneSymbolResolver(), 1).links
    assert 0.7 < len(links.pairs) / len(pd.read_csv(path, sep="\t")) <= 1


def test_link_weight_beats_inverse_distance_on_crispr_pairs(real_data):
    scores = score_crispr_pairs(real_data)
    assert (scores["link weight"] > scores["1 / distance"]).all()


def test_real_peaks_are_refused_on_the_other_assembly(real_data, tmp_path):
    (tmp_path / "hg19.gtf").write_text('##description: (GRCh37)\nchr1\tx\tgene\t10\t99\t.\t+\t.\tgene_id "A";\n')
    peaks = real_data / "expression/pbmc_multiome/all_peaks.hg38.bed.gz"
    with pytest.raises(InputError, match=r"past the end of chromosome .* in hg19.* fit the assembly hg38"):
        read_linked_peaks(
            EvidenceSettings(open_chromatin=peaks, start_sites=tmp_path / "hg19.gtf"), None, GeneSymbolResolver(), 1
        )


def test_assemblies_are_told_apart_by_coordinates_alone(read_links):
    with pytest.raises(InputError, match=r"on the assembly hg19, but the start sites .* are on hg38"):
        read_links(
            open_chromatin="chr1\t249200000\t249200500\n",
            start_sites=START_SITES + "chr18\t80000000\t80000001\tC\t0\t+\nchr22\t5\t6\tD\t0\t+\n",
        )


def write_10x_h5(path, counts, names, feature_types):
    with h5py.File(path, "w") as file:
        arrays = {"data": counts.data, "indices": counts.indices, "indptr": counts.indptr, "shape": counts.shape[::-1]}
        arrays |= {"barcodes": [f"cell{i}" for i in range(counts.shape[0])], "features/genome": ["GRCh38"] * len(names)}
        for name, values in (arrays | {"features/name": names, "features/feature_type": feature_types}).items():
            file[f"matrix/{name}"] = values


def test_each_matrix_format_gives_the_same_peaks(tmp_path):
    counts = sparse.csr_matrix(np.array([[1, 2, 0], [3, 0, 4]], np.float32))
    names = ["IGHV3-30-3", "chr1:5-90", "chrX:7-80"]
    write_10x_h5(tmp_path / "10x.h5", counts, names, ["Gene Expression", "Peaks", "Peaks"])
    atac = anndata.AnnData(counts[:, 1:], var=pd.DataFrame(index=["chr1-5-90", "chrX_7_80"]))
    with h5py.File(tmp_path / "both.h5mu", "w") as file:
        anndata.io.write_elem(file, "mod", {"rna": anndata.AnnData(counts[:, :1]), "atac": atac})
    by_columns = anndata.AnnData(counts[:, 1:].toarray())
    by_columns.var = by_columns.var.assign(chrom=["chr1", "chrX"], start=[5, 7], end=[90, 80])
    for source in (tmp_path / "10x.h5", tmp_path / "both.h5mu", atac, by_columns):
        matrix = open_peak_matrix(source)
        assert matrix.peaks.to_numpy().tolist() == [["1", 5, 90], ["X", 7, 80]]
        assert matrix.read(0, 2).to_csr(matrix.shape[1])[:, matrix.peaks.index].toarray().tolist() == [[2, 0], [0, 4]]
    assert open_peak_matrix(tmp_path / "10x.h5").assembly == "hg38"
    with pytest.raises(InputError, match=r"None of the 3 features .* is a peak"):
        open_peak_matrix(anndata.AnnData(counts))
    with pytest.raises(InputError, match="has the value -4"):
        open_peak_matrix(anndata.AnnData(-atac.X, var=atac.var)).read(0, 2)


@pytest.mark.parametrize(
    "text",
    [
        "Base GRN;;\r\n;;\r\nPeak ID;Gene short name ;TF0\r\nchr1_1_9;NA ;1\r\nchr1_1_9;B;0\r\n;;\r\n",
        "sep=,\npeak_id, gene_short_name, TF0\nchr1_1_9, NA, 1\nchr1_1_9, B, 0\n",
        '"peak_id" "gene_short_name" "TF0"\n"1" "chr1_1_9" "NA" 1\n"2" "chr1_1_9" "B" 0\n',
    ],
)
def test_base_grn_is_read_as_spreadsheets_and_r_save_it(tmp_path, text):
    (tmp_path / "base_grn.csv").write_text(text)
    edges = read_evidence_edges(tmp_path / "base_grn.csv", "")
    assert [edges.genes[index] for index in (*edges.sources, *edges.targets)] == ["TF0", "NA"]


@pytest.mark.parametrize("suffix", ["parquet", "csv", "tsv.gz"])
def test_base_grn_gives_each_pair_once(tmp_path, suffix):
    columns = {"peak_id": ["chr1_1_9", "chr1_20_29", "chr2_1_9"], "gene_short_name": ["A", "A", "NA"]}
    table, path = pd.DataFrame(columns | {"TF0": [1.0, 1, 0], "TF1": [0.0, 1, 1]}), tmp_path / f"base_grn.{suffix}"
    table.to_parquet(path) if suffix == "parquet" else table.to_csv(path, sep="," if suffix == "csv" else "\t")
    edges = read_evidence_edges(path, "")
    pairs = [
        (edges.genes[source], edges.genes[target]) for source, target in zip(edges.sources, edges.targets, strict=True)
    ]
    assert (pairs, edges.is_ranked) == ([("TF0", "A"), ("TF1", "A"), ("TF1", "NA")], False)
    with pytest.raises(InputError, match="the column TF1 has the value 2"):
        read_evidence_edges(table.assign(TF1=2), "")
