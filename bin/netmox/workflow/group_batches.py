"""Processing of several groups in one process, which then imports its libraries once."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypedDict

from netmox.io.files import compute_sha256
from netmox.io.matrix.packed_rows import count_packed_entries
from netmox.runtime.threads import map_in_order

MAX_CONCURRENT_GROUPS = 8  # Further groups only contend for the GIL.
BYTES_PER_VALUE = 8  # Of a sparse matrix in memory.


class GroupIndexEntry(TypedDict):
    """The digest that keys a group's pipeline tasks, and its size in memory, by which the pipeline batches groups."""

    digest: str
    bytes: int


def index_groups(directory: Path, threads: int) -> dict[str, GroupIndexEntry]:
    """Return the content digest and size of each group directory in `directory`, by name."""

    def index_group(group: Path) -> tuple[str, GroupIndexEntry]:
        files = sorted(group.iterdir())
        listing = "\n".join(f"{path.name} {compute_sha256(path)}" for path in files)
        size = BYTES_PER_VALUE * count_packed_entries(group)
        return group.name, GroupIndexEntry(digest=hashlib.sha256(listing.encode()).hexdigest(), bytes=size)

    return dict(map_in_order(index_group, sorted(directory.glob("*/")), threads))


def map_groups_concurrently[R](
    step: Callable[[Path, int], R], groups: Sequence[Path], threads: int, *, is_serial: bool = False
) -> Iterator[R]:
    """Yield `step(group, thread_share)` for each group. Concurrent groups keep the cores busy in its serial parts."""
    worker_count = 1 if is_serial else max(min(threads, len(groups), MAX_CONCURRENT_GROUPS), 1)
    remainder = len(groups) % worker_count

    def run_step(index: int) -> R:
        """Run `step` on `groups[index]`, with an equal share of `threads` among the groups that run with it."""
        is_in_last_round = index >= len(groups) - remainder
        return step(groups[index], threads // (remainder if is_in_last_round else worker_count))

    return map_in_order(run_step, range(len(groups)), worker_count)
