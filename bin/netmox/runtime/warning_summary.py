"""Merging of warnings of one kind, which differ only in their sample, group or method and in their numbers."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from netmox.runtime.errors import format_names

# "fusion's mean precision in ...", "leap needs ...", "Skipped atlas/D30: 41 cells, ..." or "atlas, sample 1: ...".
SUBJECT_AND_TEXT = re.compile(r"(\S+?)(?:'s (?:mean )?| (?=needs |cannot ))(.+)|(?:Skipped )?(.+?): (.+)", re.DOTALL)
KIND_WORD_COUNT = 5
MAX_NAMED_SUBJECTS = 5


def summarise_warnings(warnings: Iterable[str]) -> list[str]:
    """Return the first of `warnings` of each kind, with the number of its kind and the subjects of the others.

    A kind is defined by its first words. One subject's warnings that differ in a later word are of different kinds.
    """
    entries_by_kind = defaultdict(list)
    variant_indices = defaultdict[tuple[str, ...], dict[tuple[str, ...], int]](dict)
    for warning in warnings:
        match = SUBJECT_AND_TEXT.fullmatch(warning)
        subject, text = filter(None, match.groups()) if match else ("", warning)
        words = re.findall(r"(?<![\w.])[A-Za-z][\w-]*", re.sub(r"\(.*?\)", "", text))
        prefix = tuple(words[:KIND_WORD_COUNT])
        indices = variant_indices[subject, *prefix]
        entries_by_kind[prefix, indices.setdefault(tuple(words), len(indices))].append((warning, subject))
    summaries = []
    for (warning, subject), *others in entries_by_kind.values():
        subjects = dict.fromkeys(name for _, name in others if name != subject)
        suffix = f"; also {format_names(subjects, MAX_NAMED_SUBJECTS)}" if subjects else ""
        summaries.append(f"{warning} [{len(others) + 1:,} warnings of this kind{suffix}]" if others else warning)
    return summaries


class _WarningBuffer(logging.Handler):
    """A handler that stores the text of each warning until it is closed, and passes other records to `target`."""

    def __init__(self, target: logging.Logger) -> None:
        super().__init__()
        self.target, self.warnings, self.is_open = target, list[str](), True

    def emit(self, record: logging.LogRecord) -> None:
        if self.is_open and record.levelno == logging.WARNING:
            self.warnings.append(record.getMessage())
        else:
            self.target.handle(record)


@contextmanager
def merge_logged_warnings() -> Iterator[None]:
    """Defer netmox's warnings to the end of this context, and then log one of each kind."""
    log, target = logging.getLogger("netmox"), logging.Logger("netmox")
    target.handlers, target.propagate, target.parent = log.handlers, log.propagate, log.parent
    buffer = _WarningBuffer(target)
    log.handlers, log.propagate = [buffer], False
    try:
        yield
    finally:
        # A run in another thread may restore this buffer later, which must then pass every record on.
        log.handlers, log.propagate, buffer.is_open = target.handlers, target.propagate, False
        for warning in summarise_warnings(buffer.warnings):
            log.warning("%s", warning)
