"""The README and the pages under docs/, as text and as fenced blocks."""

import re
import textwrap
from dataclasses import dataclass, replace

from support import ROOT

PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
FENCE = re.compile(r"(?:^`(?P<file>[\w.]+)`:\n\n)?^ *```(?P<language>\w*)\n(?P<code>.*?)^ *```$", re.M | re.S)
DATA_LANGUAGES = {"csv", "groovy", "pycon", "text"}  # tests/api runs the pycon blocks, as doctests.
NOTEBOOK_PAGES = {"tutorial"}


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    code: str
    file: str | None
    """The name in a line of its own above the block, under which the reader saves it."""

    @property
    def is_shell(self):
        return self.language not in {*DATA_LANGUAGES, "python", "r"}

    @property
    def commands(self):
        """A shell block's commands, each with its continued lines."""
        return re.findall(r"(?:.*\\\n)*.+", self.code) if self.is_shell else []


def parse_blocks(page):
    text = PAGES[page].read_text()
    return [
        Block(
            page,
            text.count("\n", 0, match.start("code")),
            match["language"],
            textwrap.dedent(match["code"]),
            match["file"],
        )
        for match in FENCE.finditer(text)
    ]


def list_code_spans(page):
    """List the inline code spans in the prose and tables of `page`."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", FENCE.sub("", PAGES[page].read_text()))]


def list_runnable_blocks(page):
    """List the blocks of `page`. A notebook's Python blocks share their variables, so they become one last block."""
    blocks = parse_blocks(page)
    if page not in NOTEBOOK_PAGES:
        return blocks
    cells = [block for block in blocks if block.language == "python"]
    return [
        *(block for block in blocks if block not in cells),
        replace(cells[0], code="".join(cell.code for cell in cells)),
    ]


BLOCKS = [block for page in PAGES for block in list_runnable_blocks(page)]
