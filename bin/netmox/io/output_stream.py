"""Output to a file or, as pySCENIC's commands do by default, to standard output."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from netmox.io.files import write_atomically


@contextmanager
def open_output_stream(path: Path | None) -> Iterator[pa.NativeFile]:
    """Yield a stream that replaces `path` atomically and compresses a .gz file, or standard output for None."""
    if path is None:
        yield (buffer := pa.BufferOutputStream())
        sys.stdout.buffer.write(buffer.getvalue())
        sys.stdout.buffer.flush()
        return
    with write_atomically(path) as temporary_path, pa.output_stream(temporary_path) as stream:
        yield stream
