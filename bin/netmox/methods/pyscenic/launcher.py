"""Execution of run_scenic.py by the Python interpreter of pySCENIC's environment."""

import json
import shutil
import signal
import subprocess
import tempfile
from collections import deque
from functools import cache
from itertools import islice
from pathlib import Path
from subprocess import DEVNULL, PIPE

from netmox.runtime.errors import InputError
from netmox.runtime.paths import expand_user_path
from netmox.runtime.progress import track_progress
from netmox.runtime.source_digest import PACKAGE_DIRECTORY

OUT_OF_MEMORY_STATUSES = (137, -signal.SIGKILL)
IMPORT_TIMEOUT = 600  # In seconds. A cold network file system can take minutes.
INSTALL_HINT = "see docs/scenic.md for installation"


def get_script_path() -> Path:
    """Return the path of run_scenic.py: inside the package in a wheel, and beside it in a checkout."""
    packaged_path = PACKAGE_DIRECTORY / "data" / "run_scenic.py"
    return packaged_path if packaged_path.exists() else PACKAGE_DIRECTORY.parent / "run_scenic.py"


@cache
def diagnose_interpreter(python: str | None) -> str | None:
    """Return None if `python` imports pySCENIC, or else the unmet requirement, as text to follow 'scenic needs'."""
    requirement = "--scenic-python, the Python of an environment with pySCENIC"
    if not python:
        return f"{requirement} ({INSTALL_HINT})"
    try:
        command = _build_command(python)
        probe = subprocess.run(command, stdin=DEVNULL, capture_output=True, errors="replace", timeout=IMPORT_TIMEOUT)
    except OSError as error:
        return f"{requirement}, but {python} cannot be started ({error.strerror}; {INSTALL_HINT})"
    except subprocess.TimeoutExpired:
        return f"{requirement}, but {python} timed out after {IMPORT_TIMEOUT} s importing it"
    try:
        json.loads(probe.stdout.strip().rpartition("\n")[2])["scikit-learn"]
    except (ValueError, KeyError, TypeError):
        return f"{requirement}, but {python} cannot import it ({_extract_error(probe.stderr)}; {INSTALL_HINT})"
    return None


def run_job(directory: Path, python: str, threads: int) -> None:
    """Run run_scenic.py with `python` on the job in `directory`, to which it writes its results."""
    if requirement := diagnose_interpreter(python):
        raise InputError(f"arboreto and --scenic-implementation pyscenic need {requirement}.")
    command = [*_build_command(python), str(directory), "--threads", str(threads), "--progress"]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as stderr,
        subprocess.Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=stderr, text=True) as process,
    ):
        lines = iter(process.stdout or ())
        try:
            for heading in lines:
                count, _, description = heading.strip().partition(" ")
                if count.isdecimal():
                    deque(track_progress(islice(lines, int(count)), int(count), description), maxlen=0)
        except BaseException:
            process.terminate()
            raise
        if (status := process.wait()) in OUT_OF_MEMORY_STATUSES:
            raise MemoryError
        if status:
            stderr.seek(0)
            raise ChildProcessError(f"run_scenic.py exited with status {status}: {_extract_error(stderr.read())}")


def _build_command(python: str) -> list[str]:
    """Build the command that runs run_scenic.py on `python`, an executable or an environment, ignoring PYTHONPATH."""
    path = expand_user_path(python)
    path = path / "bin" / "python" if path.is_dir() else path
    return [shutil.which(path) or str(path), "-E", str(get_script_path())]


def _extract_error(stderr: str) -> str:
    """Return the last line of `stderr` that names an exception, or else its last line, in at most 300 characters."""
    lines = stderr.strip().splitlines() or ["no output on stderr"]
    error_lines = [line for line in lines if line.partition(": ")[0].endswith("Error") and line[0] != " "]
    return (error_lines or lines)[-1][:300].rstrip(".")
