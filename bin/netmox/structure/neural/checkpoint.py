"""Training state on disk, as plain arrays without pickles."""

import hashlib
import io
import json
import logging
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from netmox.io.files import require_writable_path, write_atomically
from netmox.runtime.source_digest import compute_package_digest

log = logging.getLogger(__name__)


class Checkpoint:
    """A file in `directory`, keyed by the JSON-serialisable `configuration`, the data `arrays` and the source code."""

    def __init__(self, directory: Path, name: str, configuration: object, arrays: Iterable[np.ndarray]) -> None:
        digest = hashlib.sha256(json.dumps([configuration, compute_package_digest()], sort_keys=True).encode())
        for array in arrays:
            digest.update(str(array.shape).encode())
            digest.update(array.data)
        self.key = digest.hexdigest()
        self.path = directory / f"{name}-{self.key[:16]}.npz"
        require_writable_path(self.path)

    def write_state(self, state: Mapping[str, np.ndarray]) -> None:
        with write_atomically(self.path) as temporary_path:
            np.savez(temporary_path, key=np.array(self.key), **state)  # type: ignore[arg-type]

    def read_state(self, template: Mapping[str, np.ndarray]) -> dict[str, np.ndarray] | None:
        """Return the stored state if it has this run's key and the names, shapes and dtypes of `template`, or None."""
        if not self.path.exists():
            return None
        try:
            with zipfile.ZipFile(self.path) as archive:
                state = {
                    name: np.lib.format.read_array(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
                    for name in ("key", *template)
                }
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError, OSError, RuntimeError, zlib.error):
            state = {}
        if str(state.pop("key", None)) == self.key and all(
            (state[name].shape, state[name].dtype) == (array.shape, array.dtype) for name, array in template.items()
        ):
            return state
        log.warning("Checkpoint %s is corrupt or belongs to another run. Training restarts from epoch 1.", self.path)
        return None
