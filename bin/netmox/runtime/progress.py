"""Progress bars. Library code calls `track_progress`, which draws only inside `show_progress`."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console

NOTEBOOK_DELAY_SECONDS = 0.3  # A shorter step prints nothing.

type Tracker = Callable[[Iterable, int | None, str], Iterable]

console = Console(stderr=True)
_trackers: list[Tracker] = []


@contextmanager
def show_progress() -> Iterator[None]:
    """Display progress bars inside this context, in a notebook or if standard error is a terminal."""
    if _trackers or not (console.is_jupyter or console.is_terminal):
        yield
        return
    with nullcontext(_track_in_notebook) if console.is_jupyter else _open_terminal_tracker() as tracker:
        _trackers.append(tracker)
        try:
            yield
        finally:
            _trackers.clear()


def track_progress[T](items: Iterable[T], total: int | None, description: str) -> Iterator[T]:
    """Yield `items`, and advance a bar of `total` steps, labelled `description`, after each one."""
    yield from _trackers[0](items, total, description) if _trackers else items


@contextmanager
def _open_terminal_tracker() -> Iterator[Tracker]:
    """Yield a tracker that draws its bars below the log, until this context exits."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    def track_in_terminal(items: Iterable, total: int | None, description: str) -> Iterator:
        task = display.add_task(description, total=total)
        try:
            for item in items:
                yield item
                display.advance(task)
        finally:
            display.remove_task(task)

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True) as display:
        yield track_in_terminal


def _track_in_notebook(items: Iterable, total: int | None, description: str) -> Iterable:
    """Wrap `items` in a bar on one line of the cell's output. In a notebook, rich's bars would need ipywidgets."""
    from tqdm import tqdm

    return tqdm(items, description, total, leave=False, file=sys.stdout, position=0, delay=NOTEBOOK_DELAY_SECONDS)
