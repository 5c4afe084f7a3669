"""A self-contained HTML page of text, tables and plotly figures. All user-supplied text is escaped.

chart = {"data": [{"type": "bar", "x": methods, "y": scores}]}
Page("Benchmark", [Section("Scores", [Text("Higher is better."), Figure(chart), Table(frame)])]).write_html(path)
"""

import base64
import hashlib
import html
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlencode

import jinja2
import numpy as np
import pandas as pd

from netmox.io.files import write_atomically
from netmox.runtime.version import __version__

OPTION_PATTERN = re.compile(r"((?<![\w-])--[a-z][a-z-]{1,30})")
JAVASCRIPT_KEYS = ("__proto__", "constructor", "toString", "valueOf")  # Plotly drops categories with these names.
TEMPLATE_KEYS = ("hovertemplate", "texttemplate")

Style = Literal["plain", "note", "finding", "fact", "warning", "absent", "code"]


class PlotlyMarkup(str):
    """Figure text whose tags (<br>, <b>) plotly renders. User-supplied parts of it need `html.escape`."""


@dataclass(frozen=True)
class Link:
    """A link that sets the keys `state` of the page's state and, if `anchor` is set, scrolls to that section."""

    text: str
    anchor: str = ""
    state: Mapping[str, str] = field(default_factory=dict)

    def format_href(self, scope: Mapping[str, str]) -> str:
        """Format the link's address. `scope` is the state of the linked menu that encloses it."""
        return f"#{self.anchor}" + f"?{urlencode({**scope, **self.state})}" * bool(scope or self.state)


RichText = str | Link | Sequence[str | Link]
TableFormats = Mapping[str, str | Callable[[Any], RichText]]


@dataclass(frozen=True)
class Text:
    """A paragraph. `lead` is a bold prefix, and `entries` precede `text` in columns.

    `link` is the anchor of the section with the details, and `state` selects them in its menus.
    """

    text: RichText
    style: Style = "plain"
    lead: str | None = None
    link: str | None = None
    state: Mapping[str, str] = field(default_factory=dict)
    entries: Sequence[RichText] = ()

    @property
    def details_link(self) -> Link:
        return Link("Details", self.link or "", self.state)


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class BulletList:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """A table of up to `limit` rows of `frame`, whose first `pinned_count` columns stay in view when it scrolls.

    `formats` maps a column's name to a format spec, such as '.1%', or to a function that formats a value.
    """

    frame: pd.DataFrame
    caption: str = ""
    formats: TableFormats = field(default_factory=dict)
    limit: int = 500
    pinned_count: int = 1

    @property
    def is_numeric(self) -> list[bool]:
        return [pd.api.types.is_numeric_dtype(dtype) for dtype in self.frame.dtypes]

    @property
    def rows(self) -> list[list[RichText]]:
        """The first `limit` rows of `frame`, with each value formatted as text."""
        specs = [self.formats.get(name, "") for name in self.frame]
        rows = self.frame.head(self.limit).itertuples(index=False)
        return [[_format_table_value(value, spec) for value, spec in zip(row, specs, strict=True)] for row in rows]


@dataclass(frozen=True)
class Figure:
    """A plotly figure, or its dict of `data` and `layout`, which avoids importing plotly.

    Strings are escaped, except `PlotlyMarkup` and hover or text templates, which must not contain user-supplied text.
    On a screen narrower than `min_width` pixels, the figure scrolls horizontally. `title` heads the saved SVG file.
    With `regulator_axis`, each category of that axis is a TF, whose label and marks open its view.
    """

    chart: Any
    caption: str = ""
    height: int = 380
    min_width: int = 0
    max_width: int | None = None
    title: str = ""
    regulator_axis: Literal["x", "y"] | None = None

    @property
    def payload(self) -> str:
        chart = self.chart if isinstance(self.chart, Mapping) else self.chart.to_dict()
        layout = {key: value for key, value in chart.get("layout", {}).items() if key != "template"}
        content = _convert_for_json({"data": chart["data"], "layout": layout}, escape=True) | {"title": self.title}
        if self.regulator_axis:
            names = layout[f"{self.regulator_axis}axis"]["categoryarray"]
            content["links"] = {
                "axis": self.regulator_axis,
                "hrefs": [Link("", "", {"regulator": name}).format_href({}) for name in names],
            }
        return _encode_script_json(content)


@dataclass(frozen=True)
class Row:
    """Blocks, or lists of blocks, in columns. On a narrow screen they are stacked vertically."""

    blocks: Sequence["Block | Sequence[Block]"]


@dataclass(frozen=True)
class Collapsible:
    """Blocks that are hidden until `summary` is clicked."""

    summary: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Dropdown:
    """A menu that shows one option at a time.

    Its selection is in the page's state under "<section's anchor>.<label>", or if it is `linked`, under "<label>".
    Menus with the same key are synchronised.
    """

    label: str
    options: Mapping[str, Sequence["Block"]]
    linked: bool = False

    def get_state_key(self, anchor: str) -> str:
        return format_slug(self.label) if self.linked else f"{anchor}.{format_slug(self.label)}"


@dataclass(frozen=True)
class Widget:
    """An element rendered from `data` by the function `netmox.widgets[name]` of one of the page's `scripts`."""

    name: str
    data: Any = None

    @property
    def payload(self) -> str:
        return _encode_script_json(_convert_for_json(self.data, escape=False))


Block = Text | Heading | BulletList | Table | Figure | Row | Collapsible | Dropdown | Widget


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    name: str | None = None
    """A short title for the navigation bar."""

    @property
    def anchor(self) -> str:
        return format_slug(self.name or self.title)


@dataclass(frozen=True)
class Page:
    title: str
    sections: Sequence[Section]
    subtitle: str = ""
    scripts: Sequence[str] = ()
    """Names of files in netmox/data."""
    data: Any = None
    """JSON values, which the scripts read as `netmox.data`."""

    def render_html(self) -> str:
        plotly = files("plotly").joinpath("package_data", "plotly.min.js").read_text(encoding="utf-8")
        scripts = [plotly, *map(_read_asset, ("page.js", "plot.js", *self.scripts))]
        # The Content-Security-Policy allows only the scripts with these digests.
        digests = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        return environment.from_string(_read_asset("page.html.j2")).render(
            page=self,
            version=__version__,
            style=_read_asset("page.css"),
            scripts=scripts,
            digests=digests,
            data=_encode_script_json(self.data),
            list_parts=list_parts,
            split_options=OPTION_PATTERN.split,
            get_block_type=lambda block: type(block).__name__,
        )

    def write_html(self, path: Path) -> None:
        content = self.render_html()
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(content, encoding="utf-8", newline="\n")


def format_slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")


def list_parts(text: RichText) -> Sequence[str | Link]:
    """Return `text` as a sequence of strings and links."""
    return [text] if isinstance(text, str | Link) else text


def iter_text_links(blocks: Sequence[Block | Sequence[Block]]) -> Iterator[Link]:
    """Yield the links in the paragraphs of `blocks`, and of the rows and collapsibles among them."""
    for block in blocks:
        if isinstance(block, Text):
            parts = (part for text in (block.text, *block.entries) for part in list_parts(text))
            yield from (part for part in parts if isinstance(part, Link))
        elif isinstance(block, Row | Collapsible | Sequence):
            yield from iter_text_links(block if isinstance(block, Sequence) else block.blocks)


def _read_asset(name: str) -> str:
    return files("netmox").joinpath("data", name).read_text(encoding="utf-8")


def _format_table_value(value: Any, spec: str | Callable[[Any], RichText]) -> RichText:
    if callable(spec):
        return spec(value)
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return format(value, spec or ",")
    return format(value, spec or ".3g") if isinstance(value, float | np.floating) else str(value)


def _convert_for_json(value: Any, escape: bool) -> Any:
    """Convert `value` to JSON types with six significant digits. `escape` stops plotly from rendering tags in text."""
    if isinstance(value, str):
        if escape and value in JAVASCRIPT_KEYS:
            return f"&#{ord(value[0])};{value[1:]}"
        return html.escape(value, quote=False) if escape and not isinstance(value, PlotlyMarkup) else value
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {key: _convert_for_json(item, escape and key not in TEMPLATE_KEYS) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_convert_for_json(item, escape) for item in value]
    if hasattr(value, "tolist"):
        return _convert_for_json(value.tolist(), escape)
    return None if value is pd.NA else value


def _encode_script_json(content: Any) -> str:
    """Encode `content` as JSON with `<` escaped, so that no string can close the enclosing script element."""
    return json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
