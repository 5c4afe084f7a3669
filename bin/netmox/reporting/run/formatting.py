import re
from collections.abc import Iterable

from netmox.reporting.page import Link, RichText, list_parts

NO_ANALYSES = "These results contain no analyses: the run had --networks-only, or its netmox version had none."
# What the page calls each status. The tables' "novel" would hide that the edge is bound.
STATUS_LABELS = {
    "curated": "curated",
    "novel": "ChIP only",
    "bound": "ChIP",
    "unlisted": "not listed",
    "not_covered": "TF not covered",
    "evidence": "your evidence",
}


def join_names(names: Iterable[object], limit: int = 8) -> str:
    """Join `names` as "A, B and C", or beyond `limit` as "A, B and 3 more"."""
    return "".join(map(str, join_parts(map(str, names), limit)))


def join_parts(items: Iterable[RichText], limit: int = 8, last_separator: str = " and ") -> list[str | Link]:
    """Join `items`, which may contain links, as `join_names` does."""
    items, parts = list(items), list[str | Link]()
    if len(items) > limit:
        items = [*items[:limit], f"{len(items) - limit:,} more"]
    for index, item in enumerate(items):
        parts += [last_separator if index == len(items) - 1 else ", "] * bool(index) + [*list_parts(item)]
    return parts


def link_regulator(name: str) -> Link:
    """Return a link that opens the view of the TF `name`."""
    return Link(name, state={"regulator": name})


def format_count(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def format_percentage(count: float, total: float) -> str:
    """Format `count` / `total` as a percentage, which is 0% or 100% only if the fraction is exactly 0 or 1."""
    percent = 100 * count / total if total else 0
    if count != total and percent >= 99.5:
        return f"{min(percent, 99.9):.1f}%"
    return f"{max(percent, 0.1):.1f}%" if 0 < percent < 1 else f"{percent:.0f}%"


def add_full_stop(text: str) -> str:
    return text if not text or text.endswith((".", "?")) else f"{text}."


def strip_term_id(term: str) -> str:
    """Remove the GO, Reactome or WikiPathways identifier that Enrichr's libraries append to a gene set's `term`."""
    return re.sub(r"\s+(\(GO:\d+\)|R-[A-Z]{3}-\d+|WP\d+)$", "", term)
