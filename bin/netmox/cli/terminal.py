"""Logs, errors and exit codes, for the `netmox` command and the pipeline's scripts."""

import errno
import gc
import logging
import os
import signal
import sys
import warnings
from typing import Any

import typer
from typer.core import TyperGroup, TyperOption

from netmox.runtime.errors import InputError, respell_options
from netmox.runtime.progress import console

EXIT_BAD_INPUT = 2
EXIT_OUT_OF_MEMORY = 137  # As if the kernel had killed it, so that the pipeline retries with more.
THREAD_POOL_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class _ConsoleHandler(logging.Handler):
    """A log handler that prints above the progress bars, and never parses users' text as markup."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix, style = {logging.WARNING: ("Warning: ", "yellow"), logging.ERROR: ("Error: ", "red")}.get(
            record.levelno, ("", None)
        )
        console.out(prefix + " ".join(record.getMessage().splitlines()), style=style, highlight=False)


def _respell_for_nextflow(record: logging.LogRecord) -> bool:
    """Rewrite the option names in the log `record` as pipeline parameters. As a log filter, keep every record."""
    record.msg, record.args = respell_options(record.getMessage(), "--"), None
    return True


def _hide_flag_types(command: Any, parent: typer.Context | None = None) -> None:
    """Clear the `<bool>` that Typer prints after each flag of `command` and its subcommands, as if it took a value."""
    context = command.context_class(command, parent=parent, **command.context_settings)
    for parameter in command.get_params(context):
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    if isinstance(command, TyperGroup):
        for subcommand in command.commands.values():
            _hide_flag_types(subcommand, context)


def run_program(app: typer.Typer, *, is_pipeline_task: bool = False) -> None:
    """Run `app` with logs on standard error, and report an input or system error as one line and an exit code."""
    log = logging.getLogger("netmox")
    log.handlers, log.propagate = [_ConsoleHandler()], False
    log.setLevel(logging.INFO)
    if is_pipeline_task:
        log.handlers[0].addFilter(_respell_for_nextflow)
    if not sys.warnoptions:  # A library's warnings are for developers, who enable them with PYTHONWARNINGS.
        warnings.simplefilter("ignore")
    # netmox runs its own threads. Each library's pool would add one more per core.
    os.environ.update(dict.fromkeys(THREAD_POOL_VARIABLES, "1"))
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # Unwind, to remove partial files.
    gc.set_threshold(200_000)  # Imports allocate a million long-lived objects.
    command = typer.main.get_command(app)
    _hide_flag_types(command)
    try:
        command()
    except InputError as error:
        log.error("%s", error.message)
        sys.exit(EXIT_BAD_INPUT)
    except (OSError, MemoryError) as error:
        if isinstance(error, OSError) and error.errno != errno.ENOMEM:  # A refused memory map raises ENOMEM.
            log.error("%s", f"{error.filename}: {error.strerror}" if error.filename else error)
            sys.exit(1)
        log.error("Out of memory. Provide more RAM, or analyse fewer cells or genes.")
        sys.exit(EXIT_OUT_OF_MEMORY)
    finally:
        gc.freeze()  # Skips the final garbage collection.
