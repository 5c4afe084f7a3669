"""The links, options, make targets and files that the manual mentions exist. tests/manual runs its commands."""

import argparse
import json
import re

import pytest
import typer

from manual.pages import FENCE, PAGES, list_code_spans, parse_blocks
from netmox.cli.main import app
from netmox.cli.pyscenic.command import SUBCOMMANDS
from support import ROOT

OTHER_PROGRAMS_OPTIONS = {
    "cluster": {"--net", "--network"},
}


def list_options(command):
    names = {name for parameter in command.params for name in [*parameter.opts, *parameter.secondary_opts]}
    return names.union(*map(list_options, getattr(command, "commands", {}).values()))


def list_pyscenic_options():
    subparsers = argparse.ArgumentParser().add_subparsers()
    for module in SUBCOMMANDS:
        module.add_parser(subparsers)
    return {name for parser in subparsers.choices.values() for name in re.findall(r"--\w+", parser.format_help())}


def list_anchors(path):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", path.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_page_links_resolve(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", PAGES[page].read_text())):
        path = PAGES[page].parent / name if name else PAGES[page]
        assert path.exists()
        assert not anchor or anchor in list_anchors(path), f"{name}#{anchor}"


def test_readme_lists_every_page():
    assert {*re.findall(r"\(docs/(\w+)\.md", PAGES["README"].read_text()), "README"} == set(PAGES)


def test_options_in_prose_exist():
    sections = json.loads((ROOT / "nextflow_schema.json").read_text())["$defs"].values()
    known_options = list_options(typer.main.get_command(app)) | {
        f"--{name}" for part in sections for name in part["properties"]
    }
    known_options |= list_pyscenic_options()
    for page in PAGES:
        spans = (span for span in list_code_spans(page) if not span.startswith(("benchmarks/", "micromamba")))
        mentioned_options = {option for span in spans for option in re.findall(r"(?<!\S)--[a-z][\w-]*", span)}
        assert not mentioned_options - known_options - OTHER_PROGRAMS_OPTIONS.get(page, set()), page


@pytest.mark.parametrize("page", PAGES)
def test_mentioned_make_targets_and_files_exist(page):
    rules = "".join(path.read_text() for path in [ROOT / "Makefile", *ROOT.glob("*/*.mk")])
    for text in [*list_code_spans(page), *(command for block in parse_blocks(page) for command in block.commands)]:
        for target in re.findall(r"^make ([a-z][\w-]*)", text):
            assert re.search(f"^{target}:", rules, re.M), text
        for name in re.findall(r"^(?:benchmarks|bin|conf|tests|tools)/[\w./-]+", text):
            assert (ROOT / name).exists()
