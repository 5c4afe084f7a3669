"""The examples in the docstrings run, and the calls that the manual names exist."""

import ast
import contextlib
import doctest
import inspect
import re

import matplotlib
import pytest
from matplotlib import pyplot
from python_api import iter_public_objects

import netmox
from manual.pages import PAGES, list_code_spans

FUNCTIONS = {name: item for name, item in iter_public_objects() if inspect.isfunction(item)}


def run_examples(name):
    matplotlib.use("agg")
    examples = doctest.DocTestParser().get_doctest(FUNCTIONS[name].__doc__, {"netmox": netmox}, name, None, None)
    failed_count, attempted_count = doctest.DocTestRunner().run(examples)
    pyplot.close("all")
    assert failed_count == 0 < attempted_count


@pytest.fixture(scope="module")
def demo_parent(tmp_path_factory):
    """The directory in which the example of `netmox.demo` has run."""
    with contextlib.chdir(directory := tmp_path_factory.mktemp("examples")):
        run_examples("netmox.demo")
    return directory


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "netmox.demo"])
def test_examples_run(name, request, tmp_path):
    reads_demo = '"demo' in FUNCTIONS[name].__doc__
    with contextlib.chdir(request.getfixturevalue("demo_parent") if reads_demo else tmp_path):
        run_examples(name)


def test_calls_in_prose_use_existing_keywords():
    spans = [span for page in PAGES for span in list_code_spans(page) if re.fullmatch(r"netmox\.[\w.]+\(.*\)", span)]
    assert len(spans) > 10
    for span in spans:
        call = ast.parse(span.replace(", ...)", ")"), mode="eval").body
        parameters = inspect.signature(FUNCTIONS[ast.unparse(call.func)]).parameters
        assert {keyword.arg for keyword in call.keywords} <= set(parameters), span
