"""The scan of peaks, and the evidence that their sites give a gene."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from peak_accuracy import score_edges, shuffle_peaks
from scipy.stats import spearmanr

import netmox
from netmox import InputError
from netmox.chromatin.gene_sites import GeneSiteScorer
from netmox.priors.peaks.sites import MAX_P_VALUE, find_sites
from netmox.priors.scanning import MIN_INTEGER_WEIGHT, map_best_sites
from netmox.settings.base import Options
from netmox.workflow.context import load_run_context
from netmox.workflow.sections import INFER_SECTIONS

WEIGHTS = st.lists(st.lists(st.integers(-20, 0), min_size=4, max_size=4), min_size=1, max_size=13).map(np.array)


def load_context(multiome, **options):
    options = Options({"open_chromatin": multiome / "peaks.bed"} | options, INFER_SECTIONS)
    return load_run_context(multiome / "references", ["fusion"], options, 1)


def infer_edges(multiome, **options):
    return netmox.infer(multiome / "rna.h5ad", references=multiome / "references", **options)


def score_window(weights, sequence, location):
    offset, is_minus = divmod(int(location), 2)
    window, weights = sequence[offset : offset + len(weights)], weights[::-1, ::-1] if is_minus else weights
    if len(window) < len(weights) or "N" in window:
        return MIN_INTEGER_WEIGHT
    return sum(row["ACGT".index(base)] for row, base in zip(weights, window, strict=True))


@given(st.lists(WEIGHTS, min_size=1, max_size=18), st.lists(st.text("ACGTACGTN", max_size=30), min_size=1, max_size=3))
def test_kernel_finds_the_best_window_and_its_location(weights, sequences):
    for motif, (scores, locations) in map_best_sites(lambda _, *arrays: arrays, weights, sequences, 1):
        for sequence, score, location in zip(sequences, scores, locations, strict=True):
            best = max(score_window(weights[motif], sequence, other) for other in range(2 * len(sequence) + 1))
            assert max(score, MIN_INTEGER_WEIGHT) == best
            assert best == MIN_INTEGER_WEIGHT or score_window(weights[motif], sequence, location) == best


def test_sites_are_as_common_at_any_gc_content_and_width():
    rng = np.random.default_rng(0)
    gc_fractions, widths = rng.choice([0.35, 0.7], 3000), rng.choice([200, 1000], 3000)
    sequences = [
        rng.choice(np.frombuffer(b"ACGT", np.uint8), width, p=np.array([1 - gc, gc, gc, 1 - gc]) / 2).tobytes().decode()
        for gc, width in zip(gc_fractions, widths, strict=True)
    ]
    gc_rich_motifs = [rng.dirichlet([0.1, 0.5, 0.5, 0.1], 12) for _ in range(16)]
    peaks, surprisals, _ = map(np.concatenate, zip(*find_sites(gc_rich_motifs, sequences, 1e-6, 1), strict=True))
    rates = pd.Series(np.bincount(peaks, minlength=3000) / 16).groupby([gc_fractions, widths]).mean()
    assert rates.tolist() == pytest.approx([MAX_P_VALUE] * 4, rel=0.2)
    assert (surprisals > -np.log(0.01)).sum() / 3000 / 16 == pytest.approx(0.01, rel=0.3)


def test_evidence_does_not_grow_with_the_number_of_peaks(multiome):
    priors = load_context(multiome).priors
    links, genes = priors.peak_links, np.arange(len(priors.peak_links.genes))
    is_sparse = links.pairs[:, 1] % 3 == 0
    links = replace(links, weights=links.weights * ~(is_sparse & (np.arange(len(is_sparse)) % 8 > 0)))
    peak_counts = np.bincount(links.pairs[:, 1], links.weights > 0, len(genes))
    scorer = GeneSiteScorer(links, priors.peak_sites, genes, np.ones(len(genes), bool))
    results = [scorer.score_tf(tf) for tf in range(len(priors.peak_sites.tfs))]
    assert spearmanr(peak_counts, np.mean([best.site_indices >= 0 for best in results], axis=0))[0] > 0.8
    mean_surprisals = np.mean([best.surprisals for best in results], axis=0)
    assert mean_surprisals[peak_counts > 8].mean() < mean_surprisals[peak_counts < 4].mean() + 0.05


def test_genes_with_stronger_links_are_not_enriched_for_every_motif(multiome):
    priors = load_context(multiome).priors
    links, genes = priors.peak_links, np.arange(len(priors.peak_links.genes))
    is_marker = genes % 5 == 0
    links = replace(links, weights=links.weights * np.where(is_marker[links.pairs[:, 1]], 5, 0.5))
    scorer = GeneSiteScorer(links, priors.peak_sites, genes, np.ones(len(genes), bool))
    surprisals = np.array([scorer.score_distal_sites(tf) for tf in range(len(priors.peak_sites.tfs))])
    z = surprisals @ is_marker / (surprisals.std(axis=1) * is_marker.std() * np.sqrt(len(genes)))
    assert abs(z.mean()) < 0.3
    assert z.max() < 3.5


def test_summits_are_not_scanned(multiome, tmp_path):
    peaks = pd.read_csv(multiome / "peaks.bed", sep="\t", names=["chrom", "start", "end"])
    peaks.assign(end=peaks["start"] + 1).to_csv(tmp_path / "summits.csv", index=False)
    context = load_context(multiome, open_chromatin=tmp_path / "summits.csv")
    assert context.priors.peak_sites is None
    assert "their median width is 1 bases" in context.plan["warnings"][0]


def test_distal_sites_tell_two_tfs_apart_and_are_named(multiome):
    edges = infer_edges(multiome, open_chromatin=multiome / "peaks.bed")
    assert score_edges(edges, multiome)["first_of_all"] >= 90
    planted = pd.read_csv(multiome / "planted_sites.tsv", sep="\t").merge(edges, on=["source", "target"])
    recovered = planted[(planted["site_start"] == planted["start"]).fillna(False)]
    assert len(recovered) > 0.85 * len(planted)
    assert (
        recovered[["site_chromosome", "site_end"]].to_numpy().tolist()
        == recovered[["chromosome", "end"]].to_numpy().tolist()
    )
    sites = pd.read_csv(multiome / "start_sites.bed", sep="\t", header=None, index_col=3).loc[recovered["target"]]
    offsets = ((recovered["start"] + recovered["end"]) // 2).to_numpy() - sites[1].to_numpy()
    distances = pd.Series(np.where(sites[5] == "+", offsets, -offsets), recovered.index)
    assert recovered["site_distance"].tolist() == distances.tolist()
    assert recovered["site_motif"].tolist() == [f"SIM{int(name[5:]):04}.1" for name in recovered["source"]]


def test_shuffled_peaks_leave_the_precision_as_without_peaks(multiome):
    baseline = score_edges(infer_edges(multiome), multiome)
    assert baseline["first_of_pair"] < 60
    for keep_promoters in (False, True):
        edges = infer_edges(multiome, open_chromatin=shuffle_peaks(multiome, keep_promoters=keep_promoters))
        assert score_edges(edges, multiome)["precision"] == pytest.approx(baseline["precision"], abs=2)


def test_scan_is_cached_and_a_missing_genome_is_reported(multiome, tmp_path, monkeypatch, caplog):
    expected = load_context(multiome).priors.peak_sites
    monkeypatch.setenv("NETMOX_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(logging.getLogger("netmox"), "propagate", True)
    assert "genome.fa, is not in the cache. Set --genome" in load_context(multiome).plan["warnings"][0]
    (tmp_path / "downloads/key").mkdir(parents=True)
    (tmp_path / "downloads/key/genome.fa").symlink_to(multiome / "genome.fa")
    for is_cached in (False, True):
        with caplog.at_level(logging.INFO, "netmox"):
            sites = load_context(multiome).priors.peak_sites
        assert ("Using the cached scan" in caplog.text) == is_cached
        assert all(np.array_equal(values, getattr(expected, name)) for name, values in vars(sites).items())
    next(tmp_path.glob("peak_sites/*.npz")).write_bytes(b"damaged")
    assert np.array_equal(load_context(multiome).priors.peak_sites.peaks, expected.peaks)


def test_peak_past_the_end_and_another_genome_are_refused(multiome, tmp_path):
    (tmp_path / "peaks.bed").write_text((multiome / "peaks.bed").read_text() + "chr2\t90000000\t90000500\n")
    with pytest.raises(InputError, match="the peak 2:90000000-90000500 is past the end of chromosome 2"):
        load_context(multiome, open_chromatin=tmp_path / "peaks.bed")
    records = (multiome / "genome.fa").read_bytes().split(b">")
    (tmp_path / "other.fa").write_bytes(b">".join(record.replace(b"\n", b"\n" + b"A" * 5000, 1) for record in records))
    with pytest.raises(InputError, match="is not the assembly of the references: it has 0 of"):
        load_context(multiome, genome=tmp_path / "other.fa")
