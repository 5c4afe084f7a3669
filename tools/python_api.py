"""Render the files that are derived from the public functions: their keywords' types, and docs/api.md."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import netmox
from netmox.api.signatures import Keyword
from netmox.settings.base import Section

LINE_LENGTH = 120
MAX_LISTED_KEYWORDS = 30  # A function with more refers to docs/parameters.md.
KEYWORD_MODULE_HEAD = '''\
"""The types of the public functions' `**options`. Written by `make generate`, from the settings classes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    from anndata import AnnData'''
PAGE_HEAD = """\
# Python API

<!-- Written by `make generate`, from the docstrings in bin/netmox/api. -->

Start with `import netmox`. Bad input raises `netmox.InputError`. Warnings go to the `netmox` logger, which also
reports each step at the level `INFO`. Progress bars appear in a terminal and in a notebook.

Editors, `help()` and mypy know each function's `**options`. The examples run as they are, except that those which read
`demo` need `netmox.demo("demo")` first."""


def iter_public_objects() -> Iterator[tuple[str, Any]]:
    """Yield the qualified name and the object of each public function and class."""
    for names in netmox.PUBLIC_NAMES.values():
        yield from ((f"netmox.{name}", getattr(netmox, name)) for name in names)
    yield from ((f"netmox.dynamics.{name}", getattr(netmox.dynamics, name)) for name in dir(netmox.dynamics))


def render_keyword_classes() -> str:
    """Return the text of api/keywords.py: a TypedDict per section, and one per function that inherits from them."""
    section_classes, function_classes = {}, {}
    for _, function in iter_public_objects():
        if not (keywords := getattr(function, "keywords", None)):
            continue
        sections = [
            section for section in dict.fromkeys(item.section for item in keywords) if is_whole(section, keywords)
        ]
        bases = [f"_{section.__name__}" for section in sections]
        for base, section in zip(bases, sections, strict=True):
            section_classes[base] = render_class(base, [], [item for item in keywords if item.section is section])
        name = inspect.get_annotations(inspect.unwrap(function))["options"].rstrip("]").rpartition(".")[2]
        function_classes[name] = render_class(name, bases, [item for item in keywords if item.section not in sections])
    return "\n\n\n".join([KEYWORD_MODULE_HEAD, *section_classes.values(), *function_classes.values()]) + "\n"


def is_whole(section: type[Section], keywords: list[Keyword]) -> bool:
    """Return whether `keywords` has every option that `section` declares."""
    return all(Keyword(section, name) in keywords for name in section.get_declared_fields())


def render_class(name: str, bases: list[str], keywords: list[Keyword]) -> str:
    """Return the source of the TypedDict `name`, as ruff formats it."""
    arguments = [*(bases or ["TypedDict"]), "total=False"]
    lines = [f"class {name}({', '.join(arguments)}):"]
    if len(lines[0]) > LINE_LENGTH:
        lines = [f"class {name}(", *(f"    {argument}," for argument in arguments), "):"]
    for keyword in keywords:
        default = "" if keyword.default is None else f" Default: {keyword.default!r}."
        lines.append(f"    {keyword.name}: {keyword.annotation}")
        docstring = f'"""{keyword.description}{default}"""'
        lines += textwrap.wrap(docstring, LINE_LENGTH, initial_indent="    ", subsequent_indent="    ")
    return "\n".join(lines if keywords else [*lines, "    pass"])


def render_api_page() -> str:
    """Return the text of docs/api.md."""
    objects = dict(iter_public_objects())
    index = [
        f"| [`{name}`](#{name.replace('.', '').lower()}) | {get_summary(item)} |" for name, item in objects.items()
    ]
    entries = [render_entry(name, item) for name, item in objects.items()]
    return "\n\n".join([PAGE_HEAD, "\n".join(["| Name | Purpose |", "|---|---|", *index]), *entries]) + "\n"


def get_summary(item: object) -> str:
    return (inspect.getdoc(item) or "").partition("\n")[0]


def render_entry(name: str, item: Any) -> str:
    """Return the Markdown section of the public function or class `item`, from its numpydoc docstring."""
    introduction, *parts = re.split(r"\n\n([A-Z][\w ]+)\n-+\n", inspect.getdoc(item) or "")
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    if inspect.isclass(item):
        return "\n\n".join([f"## {name}", introduction, render_members(item)])
    blocks = [f"## {name}", introduction, render_parameters(item, sections)]
    blocks += [f"Returns: {sections['Returns']}", f"```pycon\n{sections['Examples']}\n```"]
    return "\n\n".join(blocks)


def render_parameters(function: Any, sections: dict[str, str]) -> str:
    """Return a table of the parameters of `function`, which the docstring `sections` describe."""
    text = f"{sections['Parameters']}\n{sections.get('Other Parameters', '')}"
    descriptions = {
        name: " ".join(description.split())
        for names, description in re.findall(r"(?m)^(\w.*)((?:\n    .*)+)", text)
        for name in names.split(", ")
    }
    omitted_names = {item.name for item in function.keywords} if len(function.keywords) > MAX_LISTED_KEYWORDS else set()
    lines = ["| Parameter | Type | Default | Meaning |", "|---|---|---|---|"]
    for name, parameter in inspect.signature(function).parameters.items():
        if name not in omitted_names:
            default = "required" if parameter.default is parameter.empty else f"`{parameter.default!r}`"
            lines.append(format_row(f"`{name}`", f"`{parameter.annotation}`", default, descriptions[name]))
    if omitted_names:
        meaning = "The command's other options, with underscores: see [Parameters](parameters.md)."
        lines.append(format_row("`**options`", "", "", meaning))
    return "\n".join(lines)


def render_members(cls: type) -> str:
    """Return a table of the public properties and methods of `cls`."""
    lines = ["| Member | Meaning |", "|---|---|"]
    for name, member in vars(cls).items():
        if not name.startswith("_"):
            parameters = list(inspect.signature(member).parameters)[1:] if inspect.isfunction(member) else None
            label = name if parameters is None else f"{name}({', '.join(parameters)})"
            lines.append(format_row(f"`{label}`", " ".join((inspect.getdoc(member) or "").split())))
    return "\n".join(lines)


def format_row(*cells: str) -> str:
    """Return one row of a Markdown table."""
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
