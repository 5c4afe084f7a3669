"""Accessibility and peak-gene correlations in the cells, and what a whole run makes of them."""

import anndata
import numpy as np
import pandas as pd
import pytest
from peak_accuracy import score_fantom_links

import netmox
from netmox import InputError
from netmox.chromatin.cell_matching import pair_cells
from netmox.chromatin.measurement import measure_peaks
from netmox.io.matrix.cell_matrix import open_cell_matrix
from netmox.io.symbols import GeneSymbolResolver
from netmox.preprocessing.single_group import build_normalised_group
from netmox.priors.peaks.intervals import find_nearby_pairs
from netmox.priors.peaks.links import read_linked_peaks
from netmox.priors.peaks.matrix import open_peak_matrix
from netmox.settings.cells import ReadSettings
from netmox.settings.fusion import EvidenceSettings
from netmox.simulation.multiome import MultiomeSize, simulate_multiome
from support import read_table

CELL_TYPES = {"cell_type": {name: {"cell_type": name} for name in "ABC"}}


def measure(directory, atac=None, threads=1):
    settings = EvidenceSettings(open_chromatin=directory / "atac.h5ad", start_sites=directory / "start_sites.bed")
    links = read_linked_peaks(settings, None, resolver := GeneSymbolResolver(), 1).links
    rna = open_cell_matrix(directory / "rna.h5ad", resolver, ReadSettings())
    cells, group = rna.cell_table.rename(columns={"donor": "sample"}), build_normalised_group(rna, resolver, 1e4)
    matrix = open_peak_matrix(directory / "atac.h5ad" if atac is None else atac)
    return measure_peaks(links, matrix, group, cells, CELL_TYPES, threads)


def test_depth_and_donors_correlate_no_peak_with_a_gene(tmp_path):
    simulate_multiome(tmp_path, MultiomeSize(effect_size=0, gene_spacing=20_000, median_umi_count=600))
    z = measure(tmp_path)[0].correlation_z
    assert len(z) > 20_000
    assert -0.15 < z.mean() < 0.02  # Skewed residuals make z conservative.
    assert 0.01 < (z > 2).mean() < 0.026  # 0.023 for a normal distribution.
    assert (z > 4).sum() <= 2


def test_cell_order_and_threads_do_not_change_the_measurements(multiome):
    atac = anndata.read_h5ad(multiome / "atac.h5ad")
    expected, shuffled = measure(multiome)[0], atac[np.random.default_rng(0).permutation(atac.n_obs), ::-1].copy()
    shuffled.obs = pd.DataFrame(index="atac_" + shuffled.obs_names)
    measured = measure(multiome, shuffled)[0]
    assert np.array_equal(measured.accessibility, expected.accessibility)
    assert measured.correlation_z == pytest.approx(expected.correlation_z, abs=1e-3)
    assert np.array_equal(measure(multiome, threads=2)[0].correlation_z, expected.correlation_z)


@pytest.mark.parametrize("column", ["cell_type", "annotation", None])
def test_unpaired_cells_use_their_annotated_labels(multiome, column):
    atac = anndata.read_h5ad(multiome / "atac.h5ad")
    atac.obs = pd.DataFrame(
        {column: atac.obs["cell_type"].array} if column else {}, [f"cell{i}" for i in range(atac.n_obs)]
    )
    measured, warnings = measure(multiome, atac)
    assert np.isnan(measured.correlation_z).all()
    assert (measured.labels.tolist(), len(warnings)) == ((["", "A", "B", "C"], 0) if column else ([""], 1))
    assert not column or np.array_equal(measured.accessibility, measure(multiome)[0].accessibility)


def test_barcodes_that_another_sample_shares_by_chance_are_not_paired():
    barcodes = ["".join(letters) + "-1" for letters in np.random.default_rng(0).choice(list("ACGT"), (199, 16))]
    cells = pd.DataFrame({"file": ["a"] * 100 + ["b"] * 100, "barcode": [*barcodes, barcodes[0]]})
    cells.index = cells["file"] + ":" + cells["barcode"]
    assert pair_cells(cells, pd.Index(barcodes[:100])).tolist() == [*range(100), *[-1] * 100]


@pytest.mark.parametrize("forms", [("b#{}-1", "a#{}-1", "c#{}-1"), ("{}-2", "{}-1", "{}-3"), ("{}", "{}_1", "{}_2")])
def test_merged_libraries_are_paired_whatever_their_affixes(forms):
    sequences = ["".join(letters) for letters in np.random.default_rng(0).choice(list("ACGT"), (90, 16))]
    sequences[30] = sequences[0]
    cells = pd.DataFrame(index=[f"{sequence}-{index // 30 + 1}" for index, sequence in enumerate(sequences)])
    barcodes = pd.Index([forms[index // 30].format(sequence) for index, sequence in enumerate(sequences)])
    assert pair_cells(cells, barcodes[::-1]).tolist() == list(range(90))[::-1]


def test_label_that_no_unpaired_cell_has_is_reported(multiome):
    atac = anndata.read_h5ad(multiome / "atac.h5ad")
    labels = atac.obs["cell_type"].cat.rename_categories({"B": "B cell"}).array
    atac.obs = pd.DataFrame({"cell_type": labels}, [f"cell{i}" for i in range(atac.n_obs)])
    (warning,) = measure(multiome, atac)[1]
    assert warning.startswith("no cell of --open-chromatin has the cell_type B,")


def test_correlated_peaks_are_enriched_for_fantom5_links(real_data):
    scores = score_fantom_links(real_data)
    assert (scores["in_fantom5"] > 2 * scores["expected"]).all()


def run_multiome(multiome, outdir, **options):
    options = {"group_by": "cell_type", "no_cell_qc": True, "methods": "fusion"} | options
    return netmox.run(multiome / "rna.h5ad", references=multiome / "references", outdir=outdir, **options)


def test_site_in_a_peak_that_a_group_has_closed_gives_that_group_no_evidence(multiome, tmp_path):
    atac, planted = anndata.read_h5ad(multiome / "atac.h5ad"), read_table(multiome / "planted_sites.tsv")
    planted = planted[planted["source"] == "SIMTF1"].astype({"start": int, "end": int})
    peaks = pd.read_csv(multiome / "peaks.bed", sep="\t", names=["chromosome", "start", "end"])
    counts = atac.X.toarray()
    counts[np.ix_(atac.obs["cell_type"] == "B", find_nearby_pairs(planted, peaks, 0)["second"])] = 0
    outdir = run_multiome(
        multiome, tmp_path, open_chromatin=anndata.AnnData(counts, atac.obs, atac.var), networks_only=True
    )
    edges = {
        name: planted.merge(pd.read_csv(outdir / f"networks/rna/{name}/fusion.tsv", sep="\t"), on=["source", "target"])
        for name in "AB"
    }
    named_counts = {name: (table["site_start"] == table["start"]).sum() for name, table in edges.items()}
    assert min(map(len, edges.values())) >= 20
    assert named_counts["A"] >= 20
    assert named_counts["B"] <= 3
    assert edges["A"]["from_peaks"].mean() > 3 > 1 > edges["B"]["from_peaks"].mean()


@pytest.mark.slow
def test_sites_reach_regulons_regulators_explain_and_bed(multiome, tmp_path):
    peak_options = {"open_chromatin": multiome / "atac.h5ad", "genome": multiome / "genome.fa"}
    directories = [
        run_multiome(multiome, tmp_path / name, **options) / "analysis/rna"
        for name, options in (("without", {}), ("with", peak_options))
    ]
    planted = pd.read_csv(multiome / "planted_sites.tsv", sep="\t").query("is_distal")
    regulons = [pd.read_csv(directory / "regulons.tsv", sep="\t") for directory in directories]
    best_targets = [table[table["source"].isin(planted["source"])].groupby("source").head(25) for table in regulons]
    precisions = [len(table.merge(planted, on=["source", "target"])) / len(table) for table in best_targets]
    assert precisions[0] < 0.6 < 0.8 < precisions[1]
    regulators = [pd.read_csv(directory / "regulators.tsv", sep="\t") for directory in directories]
    enrichment = [
        table.query("label == 'A' and regulator in ['SIMTF1', 'SIMTF2']")["motif_enrichment"] for table in regulators
    ]
    assert enrichment[0].mean() < 2 < 4 < enrichment[1].mean()

    edge = regulons[1].merge(planted, on=["source", "target"]).query("site_start == start").iloc[0]
    text = netmox.explain(edge["source"], edge["target"], results=tmp_path / "with").text
    assert f"Best site: {edge['chromosome']}:{edge['start'] + 1}-{edge['end']} ({edge['site_strand']}), " in text
    line = "{chromosome}\t{start}\t{end}\t{source}>{target}|{site_motif}\t".format(**edge)
    for name in ("analysis/rna/regulons", "analysis/rna/network", "networks/rna/A/fusion"):
        assert line in (tmp_path / "with" / f"{name}_sites.bed").read_text()
    motifs = pd.read_csv(directories[0] / "motifs.tsv", sep="\t").query("motif == @edge.site_motif")
    assert motifs["position"].tolist() == list(range(1, edge["end"] - edge["start"] + 1))
    links = pd.read_csv(directories[1] / "peak_gene_links.tsv.gz", sep="\t")
    true_links = links.merge(planted, left_on="gene", right_on="target").query("start_x <= start_y <= end_x")
    assert true_links["correlation_z"].median() > 4 > 1 > links["correlation_z"].median()


def test_python_functions_take_peaks_as_an_anndata(multiome):
    rna, atac = (anndata.read_h5ad(multiome / name) for name in ("rna.h5ad", "atac.h5ad"))
    regulons = netmox.infer_regulons(rna, references=multiome / "references", open_chromatin=atac)
    from_file = netmox.infer_regulons(rna, references=multiome / "references", open_chromatin=multiome / "atac.h5ad")
    pd.testing.assert_frame_equal(regulons, from_file)
    assert regulons.query("source == 'SIMTF1'")["from_peaks"].head(20).mean() > 2
    regulators = netmox.rank_regulators(rna, regulons, open_chromatin=atac).set_index(["label", "regulator"])
    assert regulators["motif_enrichment"]["A", "SIMTF1"] > 4


def test_genome_beside_references_requires_peaks(multiome, tmp_path):
    with pytest.raises(InputError, match="also pass it to open_chromatin"):
        run_multiome(multiome, tmp_path, genome=multiome / "genome.fa")
    with pytest.raises(InputError, match="genome requires open_chromatin"):
        netmox.infer(multiome / "rna.h5ad", references=multiome / "references", genome=multiome / "genome.fa")
