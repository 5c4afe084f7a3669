"""Copies of real database files, compared with published counts and with those of standard tools."""

import gzip

import pytest

from netmox.io.edges.ground_truth import read_ground_truth
from netmox.io.symbols import GeneSymbolResolver
from netmox.priors.annotation import GeneAnnotation, read_gtf, read_start_sites
from netmox.priors.builder.chip_peaks import map_peaks_to_genes
from netmox.priors.motifs import match_motifs_to_tfs, read_motifs
from netmox.priors.ppi import read_ppi_links
from netmox.priors.tfs import read_tfs
from netmox.settings.priors import MotifSettings
from netmox.settings.sources import SourceSettings
from netmox.workflow.steps.references import check_sources
from priors.helpers import collect_pairs, make_options, open_cached_references

JASPAR = "JASPAR2024_CORE_vertebrates_non-redundant_pfms_jaspar.txt.gz"
REAL_FILES = {
    "animaltfdb": "AnimalTFDB3_Homo_sapiens_TF.txt.gz",
    "pyscenic_tfs": "allTFs_hg38.txt.gz",
    "lambert": "Lambert2018_TFs.txt.gz",
    "jaspar": f"../motifs/{JASPAR.replace('2024', '2026')}",
    "jaspar_2024": JASPAR,
    "jaspar_all_taxa": JASPAR.replace("_vertebrates", ""),
    "epdnew": "Hs_EPDnew_006_hg38.bed.gz",
    "gencode": "gencode.v43.chr20_slice.gtf.gz",
    "string": "9606.protein.links.detailed.v12.0.slice.txt.gz",
    "string_info": "9606.protein.info.v12.0.txt.gz",
    "trrust": "trrust_rawdata.human.tsv.gz",
    "remap": "ReMap2020_nr_hg38_slice.bed.gz",
    "go_process": "Enrichr_GO_Biological_Process_2025.gmt.gz",
    "go_function": "Enrichr_GO_Molecular_Function_2025.gmt.gz",
    "kegg": "Enrichr_KEGG_2021_Human.gmt.gz",
    "reactome": "Enrichr_Reactome_Pathways_2024.gmt.gz",
    "wikipathways": "Enrichr_WikiPathways_2024_Human.gmt.gz",
}


@pytest.fixture
def human_directory(real_data):
    return real_data / "references" / "human"


def read_gzipped_rows(path):
    return [line.split() for line in gzip.decompress(path.read_bytes()).decode().splitlines()]


def test_real_files_pass_download_validation(human_directory, mirror_server):
    for name, file in REAL_FILES.items():
        content = (human_directory / file).read_bytes()
        mirror_server.files[mirror_server.get_file_name(name)] = (
            content if ".gz" in mirror_server.get_file_name(name) else gzip.decompress(content)
        )
    assert [row for row in check_sources(make_options(species="human")) if not row["ok"]] == []
    references = open_cached_references(include_truth_sets=True)
    assert (len(references.vocabulary.tfs), len(references.load_truth_sets("validation")["trrust"])) == (1665, 8403)
    terms = {"go_function": 1174, "go_process": 5343, "kegg": 320, "reactome": 2105, "wikipathways": 829}
    assert {name: len(sets) for name, sets in references.load_gene_sets().items()} == terms


@pytest.mark.parametrize(
    ("file", "settings", "pair_count"),
    [
        ("human/dorothea_hs_A-E.tsv.gz", {}, 13_223),
        ("human/dorothea_omnipath_2023_A-D.tsv.gz", {}, 16_352),
        ("human/dorothea_omnipath_2023_A-D.tsv.gz", {"dorothea_levels": "A,B"}, 15_113),
        ("human/ChEA3_Single-TF_Perturbations.gmt.gz", {}, 195_145),
        ("human/ReMap_dorothea_tf_target.tsv.gz", {}, 130_174),
    ],
)
def test_real_truth_sets_have_expected_pair_counts(human_directory, file, settings, pair_count):
    assert len(read_ground_truth(human_directory.parent / file, SourceSettings(**settings))) == pair_count


@pytest.mark.parametrize(
    ("file", "tf_count"),
    [("human/allTFs_hg38", 1892), ("human/Lambert2018_TFs", 1639), ("mouse/AnimalTFDB3_Mus_musculus_TF", 1623)],
)
def test_real_tf_lists_have_expected_counts(human_directory, file, tf_count):
    assert len(read_tfs(human_directory.parent / f"{file}.txt.gz")) == tf_count


def test_real_tfs_have_expected_motif_and_link_counts(human_directory):
    tfs, motifs = (
        GeneSymbolResolver(read_tfs(human_directory / REAL_FILES["animaltfdb"])),
        read_motifs(human_directory / JASPAR),
    )
    assert [
        len(match_motifs_to_tfs(motifs, tfs, MotifSettings(motif_names=matching))) for matching in ("exact", "loose")
    ] == [
        615,
        743,
    ]
    assert len(read_ppi_links(human_directory / "STRING_v12.0_ge700_edges_partly_scored.tsv.gz", None, tfs)) == 4091


def test_real_string_links_have_expected_counts(human_directory):
    all_proteins = GeneSymbolResolver(
        sorted({row[1] for row in read_gzipped_rows(human_directory / REAL_FILES["string_info"])})
    )
    links = read_ppi_links(
        human_directory / REAL_FILES["string"], human_directory / REAL_FILES["string_info"], all_proteins
    )
    assert (len(links), (links["combined_score"] >= 700).sum()) == (4999, 115)  # One pair is listed in both directions.


def test_real_epd_start_sites_match_published_positions(human_directory):
    sites = read_start_sites(human_directory / REAL_FILES["epdnew"])
    assert (len(sites), sites["gene"].nunique()) == (29_598, 16_455)
    assert sites.iloc[0].tolist() == ["NOC2L", "chr1", 959_255, "-"]
    mouse = read_start_sites(human_directory.parent / "mouse" / "Mm_EPDnew_mm10_TSS_select_tool.bed.gz")
    sga_rows = read_gzipped_rows(human_directory.parent / "mouse" / "Mm_EPDnew_003_mm10.sga.gz")
    assert sorted(mouse["tss"] + 1) == sorted(int(row[2]) for row in sga_rows)
    assert "Sox17" in set(mouse["gene"])


def test_real_gencode_slice_has_expected_genes(human_directory):
    genes = read_gtf(human_directory / REAL_FILES["gencode"], 1)
    assert (len(genes.start_sites), genes.assembly) == (50, "hg38")
    assert genes.start_sites.set_index("gene").loc["PAK5"].tolist() == ["chr20", 9_839_075, "-", "ENSG00000101349.17"]


def test_real_remap_peaks_match_brute_force_search(human_directory):
    sites = read_start_sites(human_directory / REAL_FILES["epdnew"])
    truth = map_peaks_to_genes(
        human_directory / REAL_FILES["remap"], GeneAnnotation("epd", sites), GeneSymbolResolver(), 1000, 1
    )
    by_chromosome, expected = dict(list(sites.groupby("chromosome"))), set()
    for chromosome, start, end, name, *_ in read_gzipped_rows(human_directory / REAL_FILES["remap"]):
        genes, positions = (by_chromosome[chromosome][column].to_numpy() for column in ("gene", "tss"))
        expected |= {
            (name.split(":")[0], g) for g in genes[(positions >= int(start) - 1000) & (positions < int(end) + 1000)]
        }
    assert collect_pairs(truth) == {(tf, gene) for tf, gene in expected if tf != gene} != set()
