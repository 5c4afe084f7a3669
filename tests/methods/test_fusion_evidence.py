"""User-supplied evidence, from its files to the edge table."""

import gzip
import logging
from math import log

import numpy as np
import pytest

import netmox
from netmox import InputError
from netmox.chromatin.accessibility import compute_openness
from netmox.core.network import build_edge_table
from netmox.io.symbols import GeneSymbolResolver
from netmox.priors.derived import MotifScores, Priors
from netmox.priors.evidence import read_evidence
from netmox.priors.peaks.intervals import read_peaks
from netmox.settings.base import Options
from netmox.settings.fusion import EvidenceSettings
from netmox.workflow.context import create_context_without_references
from netmox.workflow.sections import INFER_SECTIONS
from netmox.workflow.steps.assess import EvaluationReferences
from netmox.workflow.steps.infer import run_method
from netmox.workflow.task_io import load_priors, save_priors
from support import build_expression, simulate_small_counts

TFS = [f"TF{number}" for number in range(5)]
START_SITES = (
    "chr1\t1000\t1001\tA\t0\t+\nchr1\t4000\t5001\tB\t0\t-\nchr1\t900000\t900001\tC\t0\t+\nchrY\t5\t6\tD\t0\t+\n"
)
PEAKS = "chr1\t900\t1100\nchr1\t6000\t6500\n"


@pytest.fixture
def write_file(tmp_path):
    """A function that writes text to a temporary file, gzipped if its name ends in .gz, and returns the path."""

    def write_text_file(text, name="table.tsv"):
        path = tmp_path / name
        path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return path

    return write_text_file


@pytest.fixture(scope="module")
def expression():
    return build_expression(simulate_small_counts(), TFS, target_sum=1e4)


def create_context(methods=("fusion",), **options):
    return create_context_without_references(TFS, methods, Options(options, INFER_SECTIONS), 1)


def infer_edge_table(expression, priors, method="fusion", **options):
    table = build_edge_table(run_method(method, expression, priors, Options(options, INFER_SECTIONS)), expression)
    return table.astype({"source": str, "target": str}).set_index(["source", "target"])


def get_pair_strengths(evidence):
    pairs = zip(evidence.tfs[evidence.links[:, 0]], evidence.targets[evidence.links[:, 1]], strict=True)
    return dict(zip(pairs, evidence.strengths, strict=True))


@pytest.mark.parametrize("method", ["fusion", "fusion_local"])
def test_evidence_raises_only_listed_pairs_by_rank(expression, write_file, method):
    before = infer_edge_table(expression, Priors(), method)
    tf = before.index[-1][0]
    weak, strong = before.loc[tf].index[-2:]
    table = write_file(
        f"TF,target,score\n{tf},{weak},0.1\n{tf.lower()},NOT_MEASURED,9\n{tf},{strong.lower()},-7\n".upper()
    )
    after = infer_edge_table(expression, create_context(evidence=table).priors, method)
    n_genes, listed_pairs = len(expression.names), [(tf, strong), (tf, weak)]
    assert after.loc[listed_pairs, "from_evidence"].tolist() == pytest.approx([log(n_genes / 0.5), log(n_genes / 1.5)])
    assert after.drop(listed_pairs).drop(columns="from_evidence").equals(before.drop(listed_pairs))
    assert len(after) == len(before)


def test_names_are_matched_through_aliases_and_case(expression, write_file):
    tf, target = infer_edge_table(expression, Priors()).index[0]
    settings = EvidenceSettings(evidence=write_file(f"old1\t{target.lower()}\t1\nolder\t{target.lower()}\t5\n"))
    evidence = read_evidence(settings, GeneSymbolResolver(TFS, {"OLD1": tf, "OLDER": tf}))
    assert get_pair_strengths(evidence) == {(tf, target.lower()): 5}
    assert infer_edge_table(expression, Priors(evidence=evidence)).query("from_evidence > 0").index.tolist() == [
        (tf, target)
    ]


def test_evidence_column_selects_scores_and_inverts_p_values(write_file):
    path = write_file("source,target,pvalue,peaks\nTF0,A,0.001,1\nTF0,B,0.04,3\n")
    with pytest.raises(InputError, match="Choose one with --evidence-column"):
        create_context(evidence=path)
    for column, best in (("pvalue", "A"), ("peaks", "B")):
        pairs = get_pair_strengths(create_context(evidence=path, evidence_column=column).priors.evidence)
        assert max(pairs, key=pairs.get) == ("TF0", best)


def test_unusable_evidence_is_reported_in_warnings(expression, write_file, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("netmox"), "propagate", True)
    path = write_file("TF0\tNOT_MEASURED\nKINASE\tA\n")
    assert not infer_edge_table(expression, create_context(evidence=path).priors)["from_evidence"].any()
    assert "not in the TF list: KINASE" in caplog.text
    assert "--evidence has no effect: none of its" in caplog.text
    assert create_context(["pearson"], evidence=path).plan["warnings"] == [
        "Ignoring --evidence: only the methods fusion and fusion_local read it"
    ]


def test_openness_halves_with_distance_and_survives_serialisation(write_file, tmp_path):
    priors = create_context(
        open_chromatin=write_file(PEAKS, "peaks.bed"), start_sites=write_file(START_SITES, "tss.bed")
    ).priors
    save_priors(priors, tmp_path / "priors")
    links = load_priors(tmp_path / "priors").peak_links
    assert dict(zip(links.genes, compute_openness(links)[0], strict=True)) == {"A": 1, "B": 0.5, "C": 0}


def test_start_sites_come_from_a_gtf(write_file):
    peaks = write_file("1\t999\t1000\n", "peaks.bed")
    gtf = write_file('#!x\nchr1\tsource\tgene\t10\t1000\t.\t-\t.\tgene_id "E1"; gene_name "A";\n', "genes.gtf.gz")
    assert create_context(open_chromatin=peaks, start_sites=gtf).priors.peak_links.proximities.tolist() == [1]


def test_closed_promoter_cancels_motif_and_unlocated_gene_is_neutral(expression, write_file):
    edges = infer_edge_table(expression, Priors()).index
    tf = edges.get_level_values(0).value_counts().index[0]
    open_gene, closed_gene, unlocated = [target for source, target in edges if source == tf][:3]
    sites = write_file(f"chr1\t1000\t1001\t{open_gene}\t0\t+\nchr1\t900000\t900001\t{closed_gene}\t0\t+\n", "tss.bed")
    links = create_context(open_chromatin=write_file(PEAKS, "peaks.bed"), start_sites=sites).priors.peak_links
    scores = np.isin([expression.names], [open_gene, closed_gene, unlocated]).astype(np.float32)
    priors = Priors(MotifScores(np.array([tf]), np.array(expression.names), scores), peak_links=links)
    table = infer_edge_table(expression, priors).loc[tf].loc[[open_gene, closed_gene, unlocated]]
    assert table["from_motif"].min() > 1
    assert table["from_open_chromatin"].tolist() == pytest.approx([1, -1 - table["from_motif"][closed_gene], 0])
    assert not infer_edge_table(expression, priors, fusion_open_chromatin=0)["from_open_chromatin"].any()


def test_open_enhancer_makes_up_for_a_closed_promoter(expression, write_file):
    edges = infer_edge_table(expression, Priors()).index
    tf = edges.get_level_values(0).value_counts().index[0]
    genes = [target for source, target in edges if source == tf][:3]
    sites = write_file(
        "".join(f"chr1\t{i}000000\t{i}000001\t{gene}\t0\t+\n" for i, gene in enumerate(genes, 1)), "tss.bed"
    )
    peaks = write_file("chr1\t999900\t1000100\nchr1\t2015000\t2015500\n", "peaks.bed")
    table = infer_edge_table(expression, create_context(open_chromatin=peaks, start_sites=sites).priors)
    assert table.loc[tf].loc[genes, "from_open_chromatin"].tolist() == pytest.approx([2 / 3, 2 / 3, -4 / 3])


@pytest.mark.parametrize(
    "text",
    [
        "chr1\t100000\t100500\tpeak_1\t870\t.\t5.1\t9.2\t7.0\t250\nchrM\t5\t9\tpeak_2\t10\t.\t1.0\t2.0\t1.0\t2\n",
        'browser position chr1:1-2\ntrack name="my peaks"\n# made today\n1 100000 100500\nMT 5 9\n',
        '"","seqnames","start","end"\r\n"1","chr1",1e+05,100500\r\n"2","chrM",5,9\r\n',
        "seqnames\tstart\tend\n1\t1\t100000\t100500\n2\tMT\t5\t9\n",
        "\ufeffMy peaks;;\nchrom;start;end\n;;\nchr1;100000.0;100500\nchrM;5;9\n",
        "peak\nchr1:100000-100500\nchrM-5-9\n",
        '"","x"\n"1","chr1.100000.100500"\n"2","chrM:5:9"\n',
        "start,width,end,chr\n100000,500,100500,chr1\n5,4,9,chrM\n",
    ],
)
def test_read_peaks_accepts_common_formats(write_file, text):
    peaks = read_peaks(write_file(text, "peaks.bed.gz"))
    assert peaks.to_numpy().tolist() == [["1", 100000, 100500], ["MT", 5, 9]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"evidence": ""}, "contains no edges"),
        ({"evidence": "source\ttarget\tscore\nTF0\tA\t0\n"}, "lists no pair"),
        ({"evidence": "A\tTF0\nB\tTF1\n"}, "are the columns swapped"),
        ({"evidence": "source\ttarget\tscore\nTF0\tA\t1\nTF0\tB\t2\nTF0\tC\thigh\n"}, "line 4"),
        ({"open_chromatin": PEAKS}, "Add --start-sites"),
        ({"start_sites": START_SITES}, "requires --open-chromatin"),
        ({"open_chromatin": PEAKS, "start_sites": ""}, "contains no start site"),
        ({"open_chromatin": "", "start_sites": START_SITES}, "contains no peak"),
        ({"open_chromatin": "NC_000001.11\t5\t9\n", "start_sites": START_SITES}, "but the start sites are on chr1"),
        ({"open_chromatin": PEAKS + "chr1\t70\n", "start_sites": START_SITES}, "line 3"),
        ({"open_chromatin": "chr1\t1,000\t2,000\n" + PEAKS, "start_sites": START_SITES}, "line 1"),
        ({"open_chromatin": "chr1\tNA\t20\n" + PEAKS, "start_sites": START_SITES}, "line 1"),
        ({"open_chromatin": "chr1\t9\t5\n", "start_sites": START_SITES}, "before its start"),
    ],
)
def test_invalid_files_are_rejected_with_cause(write_file, files, message):
    with pytest.raises(InputError, match=message):
        create_context(**{name: write_file(text, f"{name}.txt") for name, text in files.items()})


def test_missing_file_or_directory_is_rejected(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        create_context(evidence=tmp_path / "nothing.tsv")
    with pytest.raises(InputError, match="is a directory"):
        create_context(open_chromatin=tmp_path)


def test_controls_receive_open_chromatin(study_references, write_file):
    files = {"open_chromatin": write_file(PEAKS, "peaks.bed"), "start_sites": write_file(START_SITES, "tss.bed")}
    references = EvaluationReferences.from_reference_directory(study_references, Options(files, [EvidenceSettings]), 1)
    assert compute_openness(references.priors.peak_links)[0].tolist() == [1, 0.5, 0]


def test_noisy_chip_evidence_finds_more_planted_edges(study, study_references):
    def count_planted_edges(**options):
        edges = netmox.infer(
            study / "simulated.h5ad", method="fusion", references=study_references, threads=1, **options
        )
        return len(planted & set(zip(edges["source"][: len(planted)], edges["target"], strict=False)))

    planted = {tuple(line.split("\t")[:2]) for line in (study / "planted_network.tsv").read_text().splitlines()[1:]}
    assert count_planted_edges(evidence=study / "chip.tsv") > 1.1 * count_planted_edges()
