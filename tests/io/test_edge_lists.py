"""Edge lists and regulons, in the formats that tools and spreadsheets write."""

import gzip

import numpy as np
import pandas as pd
import pytest

from netmox import InputError
from netmox.io.edges.edge_list import read_edges
from netmox.io.tables import write_table

EXPECTED_SCORES = {("SOX2", "NES"): 2.5, ("SOX2", "NA"): 1.5, ("PAX6", "SOX2"): 0.25}
ROWS = "SOX2,NES,2.5\nSOX2,NA,1.5\nPAX6,SOX2,0.25\n"
HEADER = "TF,target,importance\n"
CTX_TABLE = (
    ",,Enrichment,Enrichment,Enrichment\n,,NES,Context,TargetGenes\nTF,MotifID,,,\n"
    "SOX2,m1,3.2,\"frozenset({'activating', 'top50'})\",\"[('NES', 2.5), ('NA', 1.0), ('SOX2', 1.0)]\"\n"
    "SOX2,m2,3.1,x,\"[('NA', np.float64(1.5))]\"\nPAX6,m3,4,x,\"[(np.str_('SOX2'), 2.5e-01)]\"\n"
)


def read_scores(edges, **options):
    edge_list = read_edges(edges, **options)
    names = np.array(edge_list.genes, dtype=object)
    pairs = zip(names[edge_list.sources], names[edge_list.targets], strict=True)
    return dict(zip(pairs, edge_list.scores, strict=True))


@pytest.fixture
def write_edge_file(tmp_path):
    def write_file(text, name="edges.csv"):
        (path := tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return path

    return write_file


FORMATS = {
    "arboreto": HEADER + ROWS,
    "beeline": ("Gene1,Gene2,EdgeWeight\n" + ROWS).replace(",", "\t"),
    "genie3 in R": '"regulatoryGene" "targetGene" "weight"\n"1" "SOX2" "NES" 2.5\n"2" "SOX2" "NA" 1.5\n'
    '"3" "PAX6" "SOX2" 0.25\n',
    "pandas index": ",TF,target,importance\n7,SOX2,NES,2.5\n3,SOX2,NA,1.5\n0,PAX6,SOX2,0.25\n",
    "no header": ROWS,
    "unknown header": "a,b,c\n" + ROWS,
    "other order": "r,weight,target,source\n1,.25,SOX2,PAX6\n1,-2.5,NES,SOX2\n1,1.5,NA,SOX2\n",
    "spreadsheet": "\ufeffMy edges;;\r\n\r\n" + (HEADER + ROWS + ",,\n").replace(",", ";").replace(".", ","),
    "comments": "# made by a tool\n" + HEADER + "# best, first, 1\n" + ROWS,
    "spaces": (HEADER + ROWS).replace(",", " , "),
    "two files joined": (HEADER + ROWS) * 2,
    "repeats, loops and no scores": HEADER + "SOX2,NES,1\nSOX2,SOX2,9\n" + ROWS + "SOX2,NES,-2\nA,B,0\nA,C,NA\nA,D,\n",
    "regulon names": HEADER + "SOX2(+),NES,2.5\nSOX2(-),NA,1.5\nPAX6 (20g),SOX2,0.25\n",
    "ctx": CTX_TABLE,
}


@pytest.mark.parametrize("name", ["edges.txt", "edges.csv.gz"])
@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format_gives_expected_edges(format_name, name, write_edge_file):
    assert read_scores(write_edge_file(FORMATS[format_name], name)) == EXPECTED_SCORES


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyscenic.gmt", "SOX2(+),\t,tf=SOX2,score=3.1,\tNES\tNA\tSOX2\nPAX6(+),\t,tf=PAX6,score=1,\tSOX2\n"),
        ("plain.gmt.gz", "SOX2_extended (2g)\t\tNES\tNA\t\nPAX6\tmotif\tSOX2\n"),
        ("regulons.json", '{"SOX2(+)": ["NES"], "SOX2(-)": ["NA"], "PAX6_direct_+/+_(1g)": ["SOX2"]}'),
        ("pairs.tsv", "SOX2\tNES\nSOX2\tNA\nPAX6\tSOX2\n"),
    ],
)
def test_edges_without_scores_have_equal_scores(name, text, write_edge_file):
    assert read_scores(write_edge_file(text, name)) == dict.fromkeys(EXPECTED_SCORES, 1)


def test_written_table_round_trips_gene_names(tmp_path):
    names = ["=SUM(A1)", "@x", "-dash", "'quoted", 'a"b', "nan", "007", "a b"]
    table = pd.DataFrame({"source": "TF1", "target": names, "weight": -np.arange(1.0, 9), "r": 0.1})
    write_table(table, tmp_path / "edges.tsv")
    assert (
        read_scores(tmp_path / "edges.tsv")
        == read_scores(table)
        == {("TF1", name): i for i, name in enumerate(names, 1)}
    )


def test_case_variants_and_missing_scores_are_logged(write_edge_file, caplog):
    assert len(read_scores(write_edge_file(HEADER + ROWS + "Sox2,NES,1\nSOX2,VIM,n/a\n"))) == 4
    assert "SOX2, Sox2" in caplog.text
    assert "no score" in caplog.text


def test_numeric_node_names_are_read_as_text(write_edge_file):
    assert read_scores(write_edge_file("source,target,weight\n0,1,2\n10,0,1\n")) == {("0", "1"): 2, ("10", "0"): 1}


@pytest.mark.parametrize(
    ("header", "options", "expected_order"),
    [
        ("weight", {}, "BDC"),
        ("weight", {"rank_by": "highest"}, "DCEB"),
        ("weight", {"rank_by": "lowest"}, "BECD"),
        ("weight", {"rank_by": "row"}, "BCDE"),
        ("Rank", {}, "BECD"),
    ],
)
def test_rank_by_determines_edge_order(header, options, expected_order, write_edge_file):
    scores = read_scores(write_edge_file(f"source,target,{header}\nA,B,-3\nA,C,1\nA,D,2\nA,E,0\n"), **options)
    assert "".join(target for _, target in sorted(scores, key=scores.get, reverse=True)) == expected_order


def test_score_column_is_selected_by_name_or_number(write_edge_file):
    assert read_scores(write_edge_file("source,target,weight,r\nA,B,1,2\n"), score_column="R") == {("A", "B"): 2}
    assert read_scores(write_edge_file("A,B,1,2\n"), score_column="4") == {("A", "B"): 2}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("e.csv", "", "contains no edges"),
        ("e.csv", "<!DOCTYPE html>\n", "web page"),
        ("e.csv", HEADER + ROWS + "SOX2,VI", "line 5: expected a source, a target and a score"),
        ("e.csv", HEADER + ROWS + ",VIM,1\n", "line 5: expected a source, a target and a score"),
        ("e.csv", HEADER + ROWS + "SOX2,VIM,high\n", "line 5: the score 'high'"),
        ("e.csv", "A,B,#DIV/0!\n" + ROWS, "line 1: the score '#DIV/0!'"),
        ("e.csv", "SOX2,VIM,high\n" + ROWS, "line 1: the score 'high'"),
        ("e.csv", HEADER + ROWS + "SOX2,VIM,1,5\n", "line 5 has 4 columns"),
        ("e.csv", "TF;target;importance\nA;B;1,234\nA;C;5\n", "line 2: the score '1,234'"),
        ("e.csv", "source,target,x1,x2\nA,B,1,2\n", "Choose one with --score-column"),
        ("e.csv", "source,target,weight,weight\nA,B,1,2\n", "several columns named 'weight'"),
        ("e.csv", "source,target,weight\nA,B,NA\n", "contains no number"),
        ("e.csv", ",c1,c2,c3\nSOX2,1,0,2\nNES,0,0,1\n", "two columns of genes"),
        ("e.csv", "gene,c1,c2\nSOX2,1,0\nNES,0,1\n", "two columns of genes"),
        ("e.csv", "target,driver,weight\nA,B,1\n", "two columns of genes"),
        ("e.sif", "A\tactivates\tB\n", "relation"),
        ("e.csv", CTX_TABLE[:-12], "truncated"),
        ("e.json", "[1]", "not a JSON file of regulons"),
        ("e.gmt", "SOX2,NES\n", "tab-separated"),
        ("regulons.rds", "", "Save the edges as CSV"),
        ("regulons.p", "", "not a list of pySCENIC's signatures"),
    ],
)
def test_invalid_edge_file_is_rejected_with_its_cause(name, text, message, write_edge_file):
    with pytest.raises(InputError, match=message):
        read_edges(write_edge_file(text, name))


def test_truncated_gzip_file_is_rejected(write_edge_file):
    path = write_edge_file(HEADER + "".join(f"A,G{gene},{gene}\n" for gene in range(20_000)), "edges.csv.gz")
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match="truncated"):
        read_edges(path)


def test_gene_parsed_as_nan_by_pandas_is_reported(write_edge_file):
    with pytest.raises(InputError, match="keep_default_na"):
        read_edges(pd.read_csv(write_edge_file(HEADER + ROWS)))
