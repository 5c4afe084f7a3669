"""The report in Chromium and in Firefox. The tests share one page per browser, and each starts from an empty state."""

import re
import shutil
import tarfile
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from browsers import LAPTOP_WIDTH, PHONE_WIDTH, Page, find_programs, start_driver
from selenium.webdriver import ActionChains, Keys

import netmox
from netmox.io.results.layout import get_study_directory
from netmox.io.results.reader import Results
from netmox.io.tables import write_table
from netmox.reporting.run import page_data, regulator_tables
from netmox.reporting.table_store import TableStore
from reporting.synthetic_study import DATASET, INDUCED_TF, SITES, SMALL_TIMEPOINT, TARGETS, TERM, TFS, TIMEPOINTS
from support import ROOT

THREE_DIGITS = 0.0051  # The relative error of rounding to three digits.
SEARCH, EDGES, FINDING_LINKS = "#networks input", "#networks .edges", "#findings .finding a[href*='regulator=']"
RENDER_WIDGETS = """const elements = [...document.querySelectorAll(`${arguments[0]} [data-widget]`)];
    return Promise.all(elements.filter((element) => element.offsetParent).map(netmox.renderWidget));"""
READ_TABLE = "return [...arguments[0].querySelectorAll('tr')].map((row) => [...row.cells].map((c) => c.textContent));"
SCROLL_RIGHT = """const [element] = arguments;
    element.scrollIntoView({ block: "center" });
    element.scrollTo(element.scrollWidth, 0);
    return element.scrollLeft;"""
IS_IN_VIEW = """const [element] = arguments;
    const { left, right, top, bottom } = element.getBoundingClientRect();
    const isInViewport = left >= 0 && top >= 0 && right <= innerWidth + 1 && bottom <= innerHeight + 1;
    const topElement = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
    return isInViewport && (element instanceof SVGElement || element.contains(topElement));"""


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def shared_page(request, tmp_path_factory):
    if not find_programs(request.param):
        pytest.skip(f"{request.param} or its driver is not on PATH")
    with start_driver(request.param, directory := tmp_path_factory.mktemp("downloads")) as driver:
        yield Page(driver, directory)


@pytest.fixture
def page(shared_page, browser_results):
    """The report of `browser_results`. A script error, or a request for any other file, fails the test."""
    shared_page.set_width(LAPTOP_WIDTH)
    if not shared_page.driver.current_url.startswith(address := (browser_results / "report.html").as_uri()):
        shared_page.driver.get(address)
    open_address(shared_page, "#findings")
    yield shared_page
    addresses = shared_page.run_script("return performance.getEntriesByType('resource').map(({ name }) => name)")
    errors, shared_page.errors[:] = [*shared_page.errors], []
    assert errors + [address for address in addresses if not address.startswith(("data:", "blob:"))] == []


@pytest.fixture(scope="module")
def results(browser_results):
    return Results.open_finished(browser_results)


def open_address(page, fragment):
    """Replace the page's state by `fragment`, as typing it in the address bar does."""
    page.run_script("history.replaceState(null, '', arguments[0]); netmox.loadAddress()", fragment)


def open_section(page, anchor):
    page.click(f"nav [href='#{anchor}']")
    page.find(f"#{anchor} [data-drawn]")


def read_displayed_table(page, selector):
    header, *rows = page.run_script(READ_TABLE, page.find(selector))
    return pd.DataFrame(rows, columns=header)


def list_edges(table):
    return table[["source", "target"]].to_numpy().tolist()


def wait_for_regulator(page, tf):
    page.find("dialog h2", f"{tf} in ")


def assert_view_lists_targets(page, tf, edges):
    """Check that the view of `tf` is open, with the targets and numbers of its rows in `edges`."""
    wait_for_regulator(page, tf)
    displayed, expected = read_displayed_table(page, "dialog .targets"), edges[edges["source"] == tf]
    assert displayed["target"].tolist() == expected["target"].tolist() != []
    np.testing.assert_allclose(displayed[["weight", "r"]].astype(float), expected[["weight", "r"]], rtol=THREE_DIGITS)
    assert page.read_text("dialog .targets figcaption").startswith(f"{len(expected)} target")


def save_svg(page, selector, text):
    """Click the save button in the caption that `selector` and `text` match. Return the file's name and its texts."""
    previous_paths = set(page.download_directory.iterdir())
    page.run_script("arguments[0].querySelector('.save').focus()", page.find(selector, text))
    page.press(Keys.ENTER)
    (path,) = page.wait_until(
        lambda: {p for p in page.download_directory.glob("*.svg") if p.stat().st_size} - previous_paths
    )
    return path.name, list(ElementTree.parse(path).getroot().itertext())


def test_every_tf_of_the_findings_opens_its_regulon_and_its_network_targets(page, results):
    regulons, network = results.read_analysis("regulons", DATASET), results.read_network(DATASET, "10", "fusion")
    names = set(page.read_texts(FINDING_LINKS))
    assert {INDUCED_TF, "TF7"} <= names
    for tf in sorted(names & set(TFS)):
        page.click(FINDING_LINKS, tf)
        assert_view_lists_targets(page, tf, regulons)
        page.click("dialog .choices button", "10 ")
        assert_view_lists_targets(page, tf, network)
        page.press(Keys.ESCAPE)
        assert not page.find_all("dialog")


def test_searched_tf_shows_its_targets_beyond_the_analysed_edges(page, results):
    edges = results.read_network(DATASET, "10", "pearson")
    assert (edges["source"][30:] == "TF7").sum() > 10
    open_section(page, "networks")
    page.select("#networks [name=group]", "10")
    page.select("#networks [name=method]", "pearson")
    page.replace_text(SEARCH, "tf7")
    page.click("#networks .node[role=link][aria-label=TF7]")
    assert_view_lists_targets(page, "TF7", edges)


def test_heatmap_cell_and_label_open_the_regulon(page, results):
    open_section(page, "activity")
    page.click("#activity .ytick [data-href]", "__proto__")
    assert_view_lists_targets(page, "__proto__", results.read_analysis("regulons", DATASET))
    page.click("dialog header button")
    ActionChains(page.driver).move_to_element_with_offset(page.find("#activity .ytick text", "TF7"), 50, 0).pause(
        0.2
    ).click().perform()
    wait_for_regulator(page, "TF7")


def test_regulator_view_shows_motif_embedding_profiles_and_contrasts(page, results):
    page.replace_text("#findings input", INDUCED_TF.upper())
    page.click("#findings form button")
    wait_for_regulator(page, INDUCED_TF)
    assert page.find("dialog .logo").get_attribute("aria-label") == SITES[INDUCED_TF]
    page.run_script(RENDER_WIDGETS, "dialog")
    page.wait_until(lambda: len(page.find_all("dialog .plot[data-drawn]")) == 4)
    read_values = "return arguments[0].map((plot) => plot.data.map(({ x, z }) => x ?? z))"
    embedding, _, by_timepoint, by_sample = page.run_script(read_values, page.find_all("dialog .plot"))
    bins = results.read_analysis("embedding_bins", DATASET)
    scores = results.read_analysis("aucell_by_embedding", DATASET).set_index("regulon").loc[INDUCED_TF]
    np.testing.assert_allclose(np.array(embedding[0], float)[bins["row"], bins["column"]], scores, rtol=0.051)
    expression = results.read_analysis("regulator_expression", DATASET).query("regulator == @INDUCED_TF and cells > 2")
    for partition, values in (("group", by_timepoint), ("sample", by_sample)):
        activity = results.read_analysis(f"activity_by_{partition}", DATASET).query(
            "regulon == @INDUCED_TF and cells > 2"
        )
        expected = [expression["mean"][expression["partition"] == partition], activity["z"]]
        np.testing.assert_allclose(values, expected, rtol=THREE_DIGITS)

    effects = results.read_analysis("contrasts", DATASET).query("regulon == @INDUCED_TF")["effect_size"]
    displayed_effects = read_displayed_table(page, "dialog .contrasts")["effect size"].astype(float)
    np.testing.assert_allclose(displayed_effects, effects, rtol=THREE_DIGITS)
    assert TERM in page.read_text("dialog .summary")
    assert not page.run_script("""return document.querySelector("dialog :is(img, i, u, script, a[href='x'])")""")
    page.click("dialog .contrasts a", "timepoint 10 against")
    assert not page.find_all("dialog")
    assert page.read_text("#changes .finding strong") == f"timepoint 10 against {TIMEPOINTS[1]}:"


@pytest.mark.parametrize("query", ["TF7N", "G7x", "RARE"], ids=["after a gene", "prefix of genes", "filtered"])
def test_absent_gene_matches_no_other_gene(page, query):
    open_section(page, "networks")
    page.replace_text(SEARCH, query)
    message = page.read_text("#networks .absent")
    assert message.startswith(f"“{query}” is not in this network.")
    assert ("--min-cells-per-gene" in message) == (query == "RARE")
    assert page.read_text("#networks .counts") == "Not in this network."
    assert not page.find_all("#networks :is(.node, td)")
    open_address(page, f"#?regulator={query}")
    assert f"“{query}” is not a regulator in these results." in page.read_text("dialog")


@pytest.mark.parametrize("uses_escape", [False, True])
def test_clearing_the_search_restores_the_whole_network(page, results, uses_escape):
    open_section(page, "networks")
    whole_network = page.read_text("#networks .browser")
    page.replace_text(SEARCH, "TF7")
    assert page.read_text("#networks .panel h3") == "TF7"
    if uses_escape:
        page.find(f"{EDGES} .scroll").send_keys(Keys.ESCAPE)
    else:
        page.replace_text(SEARCH, "")
    assert page.find(SEARCH).get_property("value") == ""
    assert page.read_text("#networks .browser") == whole_network
    assert list_edges(read_displayed_table(page, EDGES)) == list_edges(
        results.read_network(DATASET, "D0", "fusion", 100)
    )


def test_details_links_select_what_their_finding_names(page):
    titles = [text for text in page.read_texts("#findings .finding strong") if " against " in text]
    assert len(titles) == 3
    cases = [(title, "changes", "comparison", title.removesuffix(":")) for title in titles[::-1]]
    cases.append(("Against ChIP edges", "precision", "known-edges", "ChIP edges"))
    cases += [(f"regulators of each {noun}", "regulators", "by", noun) for noun in ("timepoint", "cell type")]
    for text, anchor, key, value in cases:
        page.run_script("arguments[0].querySelector('.details').focus()", page.find("#findings p", text))
        page.press(Keys.ENTER)
        assert page.find(f"[data-state='{anchor}.{key}']").get_property("value") == value
        assert (
            page.find(f"#{anchor} [data-state='{anchor}.{key}']").location["y"] > page.run_script("return scrollY") > 0
        )
        assert anchor != "changes" or page.read_texts("#changes .finding strong") == [text]


def test_timepoint_without_a_network_is_shown_or_explained(page, results):
    for anchor in ("activity", "composition"):
        open_section(page, anchor)
        page.find(f"#{anchor} :is(.xtick, .ytick)", SMALL_TIMEPOINT)
    assert page.read_text("main > header p").startswith(f"{results.read_table('qc/cells')['cells_kept'].sum()} cells")
    reason = results.groups.set_index("group").loc[SMALL_TIMEPOINT, "skipped"]
    assert page.find_all("#findings .warning", f"No network was inferred for {SMALL_TIMEPOINT} ({reason})")
    page.click("#findings .details[href*='networks.group']")
    assert page.read_text("#networks .absent") == f"{SMALL_TIMEPOINT} has no network: {reason}."


def test_searched_gene_has_one_count(page, results):
    edges = results.read_network(DATASET, "D0", "pearson").query("source == 'TF7' or target == 'TF7'")
    target_count, regulator_count = (edges[["source", "target"]] == "TF7").sum()
    open_address(page, "#networks?networks.method=pearson&networks.gene=tf7&networks.size=25")
    assert page.read_text("#networks .browser figcaption").startswith(f"The best 25 of {len(edges)} edges of TF7 are")
    assert page.read_text(f"{EDGES} figcaption").startswith(f"{len(edges)} edges.")
    assert page.read_text("#networks .counts").startswith(f"{target_count} targets and {regulator_count} regulator")
    assert list_edges(read_displayed_table(page, EDGES)) == list_edges(edges)


def test_methods_state_the_edge_filters_and_the_empty_networks(page):
    text = page.read_text("#methods")
    assert re.search(r"For fusion, an edge's correlation had to have a false discovery rate .* at most 0\.001\.", text)
    assert "fusion found edges in 3 of 4 groups; pearson found edges in 4 of 4 groups" in text
    assert "At most the best 400 edges" in text


def test_phone_shows_the_panel_and_keeps_names_in_view(page):
    page.set_width(PHONE_WIDTH)
    open_address(page, "#networks?networks.group=10&networks.size=30")
    gene = page.find(node := "#networks .node[role=button][aria-label^=G7]").get_attribute("aria-label")
    page.click(node)
    assert page.run_script(IS_IN_VIEW, page.find("#networks .panel"))
    assert page.read_text("#networks .panel h3") == gene
    page.wait_until(lambda: page.run_script("return document.documentElement.scrollWidth <= innerWidth"))

    page.click("#networks .panel a", "TF7")
    wait_for_regulator(page, "TF7")
    for container, name_count in (("dialog .targets", 1), (EDGES, 2), ("#regulators", 1)):
        assert page.run_script(SCROLL_RIGHT, page.find(f"{container} .scroll.rows")) > 50
        assert all(page.run_script(IS_IN_VIEW, cell) for cell in page.find_all(f"{container} td")[:name_count])
        open_address(page, "#?networks.gene=TF7")
    page.set_width(300)  # Narrower than a figure of this study's few regulons.
    open_address(page, "#enrichment")
    assert page.run_script(SCROLL_RIGHT, page.find("#enrichment .scroll:has(.plot[data-drawn])")) > 50
    page.wait_until(lambda: page.run_script(IS_IN_VIEW, page.find("#enrichment .ytick", "programme")))


def test_sorting_with_enter_twice_reverses_the_order_and_keeps_the_focus(page):
    open_section(page, "networks")
    heading = page.find_all(f"{EDGES} th button")[page.read_texts(f"{EDGES} th").index("r")]
    page.run_script("arguments[0].focus()", heading)
    for sign in (1, -1):
        page.press(Keys.ENTER)
        r = (sign * read_displayed_table(page, EDGES)["r"].astype(float)).tolist()
        assert r == sorted(r)
        assert r[0] < r[-1]
        assert page.driver.switch_to.active_element == heading


def test_saved_figures_have_distinct_names_and_titles(page):
    figures = [
        ("activity", "in each timepoint", "Regulon activity by timepoint"),
        ("activity", "in each cell type", "Regulon activity by cell type"),
        ("networks", "are drawn", "D0, fusion: The best 30 of"),
    ]
    for anchor, caption, title in figures:
        open_section(page, anchor)
        name, texts = save_svg(page, f"#{anchor} figure:has(.plot[data-drawn], .graph)", caption)
        assert re.sub(r"\W+", "_", title) in name
        assert texts[0].startswith(f"{DATASET}, {title}")
        assert "TF7" in texts


def test_reload_and_back_restore_the_state(page, results):
    open_section(page, "networks")
    page.select("#networks [name=group]", TIMEPOINTS[1])
    page.select("#networks [name=support]", "Listed in a database")
    page.click(f"{EDGES} th button", "target")
    table = read_displayed_table(page, EDGES)
    assert set(table["status"]) == {"curated", "ChIP only"}
    page.click(f"{EDGES} td a")
    wait_for_regulator(page, tf := table["source"][0])
    page.driver.refresh()
    assert_view_lists_targets(page, tf, results.read_network(DATASET, results.groups["group"][1], "fusion"))
    page.driver.back()
    page.wait_until(lambda: not page.find_all("dialog"))
    open_section(page, "networks")
    pd.testing.assert_frame_equal(read_displayed_table(page, EDGES), table)


def test_shortlist_matches_its_table_and_filters_by_tf(page, results):
    expected = results.read_analysis("shortlist", DATASET)
    page.click("#findings .details[href^='#shortlist']")
    table = read_displayed_table(page, ".shortlist")
    assert list_edges(table) == list_edges(expected)
    assert (table["status"] == "ChIP only").tolist() == (expected["status"] == "novel").tolist()
    page.select("#shortlist [name=tf]", "__proto__")
    assert (
        list_edges(read_displayed_table(page, ".shortlist"))
        == list_edges(expected.query("source == '__proto__'"))
        != []
    )


def test_names_are_escaped_and_every_tf_in_a_table_is_a_link(page):
    page.run_script(RENDER_WIDGETS, "main")
    assert page.run_script("return window.hacked") is None
    assert not page.find_all("main :is(img, b, i, u, a[href='x'], tspan[style*='bold'])")
    assert DATASET in page.driver.title
    assert set(TFS[1:]) | set(TIMEPOINTS) <= set(page.read_texts("#activity :is(.xtick, .ytick)"))
    assert TERM in page.read_texts("#enrichment .ytick")
    assert "<u>hardy</u>" in page.read_texts("#composition .legendtext")
    unlinked_texts = page.run_script(
        "return [...document.querySelectorAll(arguments[0])].map((element) => element.textContent)",
        "td:not(:has(a)), :is(.xtick, .ytick) text:not([data-href])",
    )
    assert len(unlinked_texts) > 1000
    assert not {*TFS, "novel"} & set(unlinked_texts)


def test_dataset_menus_are_synchronised(page):
    page.select("#findings [data-state=dataset]", "noise")
    assert page.read_text("#quality td") == "noise"
    open_section(page, "networks")
    assert page.read_text("#networks .absent").startswith("This network has no edges: no TF-gene pair")
    page.select("#networks [data-state=dataset]", DATASET)
    assert page.find("#findings [data-state=dataset]").get_property("value") == DATASET


def test_stored_tables_decode_to_their_values(page):
    rng, store = np.random.default_rng(0), TableStore()
    floats = np.r_[0, np.nan, 0.9996, -1e-300, 1e300, rng.normal(size=95) * 10.0 ** rng.integers(-30, 30, 95)]
    integers, texts = rng.integers(-(2**29), 2**29, 100), rng.choice([*TFS, "é", ""], 100)
    table = pd.DataFrame({"float": floats, "integer": integers, "text": texts})
    store.add_table("values", table, pd.DataFrame({"flag": [True, False]}))
    rows = page.run_script(
        """return netmox.loadDataset({ store: arguments[0], regulators: [] }).then(({ getTable }) =>
            getTable("values").getRows().map((row) => [row.float, row.integer, row.text, row.flag]))""",
        store.serialize(),
    )
    np.testing.assert_allclose(np.array([row[0] for row in rows], float), floats, rtol=THREE_DIGITS)
    assert [row[1:3] for row in rows] == table[["integer", "text"]].to_numpy().tolist()
    assert [row[3] for row in rows[:3]] == ["yes", "no", None]


@pytest.mark.slow
def test_page_over_its_size_limit_states_the_omitted_targets(page, results, tmp_path, monkeypatch):
    monkeypatch.setattr(page_data, "MAX_DATA_BYTES", 0)
    report = netmox.report(results.path, output=tmp_path / "report.html")
    page.driver.get(f"{report.as_uri()}#?regulator=TF7&regulator.targets=group+D0&regulator.method=pearson")
    count = (results.read_network(DATASET, "D0", "pearson")["source"] == "TF7").sum()
    assert f"holds only the best of the {count} in networks/" in page.read_text("dialog .targets figcaption")
    page.click("dialog .choices button", "All cells")
    assert_view_lists_targets(page, "TF7", results.read_analysis("network", DATASET))


@pytest.mark.slow
def test_view_states_its_cluster_site_ranks_and_published_counts(page, results, tmp_path, monkeypatch):
    copy = shutil.copytree(results.path, tmp_path / "results")
    ranking, regulons, shortlist = (
        results.read_analysis(name, DATASET) for name in ("regulators", "regulons", "shortlist")
    )
    ranking.loc[ranking["regulator"].isin(["TF7", "NA"]), "regulon_cluster"] = 99
    for name, table in {"regulators": ranking, "regulons": regulons.assign(site_rank=0.012)}.items():
        write_table(table, copy / get_study_directory(DATASET) / f"{name}.tsv")
    monkeypatch.setattr(regulator_tables, "MAX_SHORTLIST_ROWS", 4)
    page.driver.get(f"{netmox.report(copy, output=tmp_path / 'report.html').as_uri()}#?regulator=TF7")
    summary = page.read_text("dialog .summary")
    assert "Cannot be told from NA." in summary
    assert f"On the shortlist: {(shortlist['source'] == 'TF7').sum()} edges" in summary
    assert set(read_displayed_table(page, "dialog .targets")["site rank"]) == {"top 1.2%"}


def test_view_of_a_run_without_networks_lists_only_the_regulon(page, run_synthetic_study, tmp_path):
    (path := tmp_path / "regulons.gmt").write_text("\t".join(["TF7", "", *TARGETS["TF7"]]))
    directory = run_synthetic_study(regulons=path, methods="none")
    page.driver.get(f"{(directory / 'report.html').as_uri()}#?regulator=TF7&regulator.targets=group+D0")
    assert sorted(read_displayed_table(page, "dialog .targets")["target"]) == sorted(TARGETS["TF7"])
    assert page.read_texts("dialog .choices button") == [f"Regulon {len(TARGETS['TF7'])}"]


@pytest.mark.slow
def test_report_of_the_first_release_shows_targets(page, tmp_path):
    with tarfile.open(ROOT / "tests/released/0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    page.driver.get(netmox.report(tmp_path / "results").as_uri())
    tf, edges = page.read_text(FINDING_LINKS), Results(tmp_path / "results").read_network("simulated", "D0", "fusion")
    page.click(FINDING_LINKS)
    assert_view_lists_targets(page, tf, edges)
    page.press(Keys.ESCAPE)
    open_section(page, "networks")
    assert page.find_all("#networks .node")
