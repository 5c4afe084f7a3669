import json
import platform
import sys
from importlib.metadata import version
from pathlib import Path

from netmox.runtime.version import __version__

PACKAGES_BY_MODULE = {
    name: name for name in ("anndata", "h5py", "networkx", "numba", "numpy", "pandas", "pyarrow", "scipy")
}
PACKAGES_BY_MODULE |= {
    "Bio": "biopython",
    "skmisc": "scikit-misc",
    "sklearn": "scikit-learn",
    "scanpy": "scanpy",
}


def write_versions(step: str, path: Path) -> None:
    """Write nf-core's versions.yml to `path`, with the libraries that this process imported listed under `step`."""
    versions = {"netmox": __version__, "python": platform.python_version()}
    versions |= {package: version(package) for module, package in PACKAGES_BY_MODULE.items() if module in sys.modules}
    versions |= {"torch": str(sys.modules["torch"].__version__)} if "torch" in sys.modules else {}  # Has the CUDA tag.
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{step}:\n" + "".join(f"    {name}: {json.dumps(value)}\n" for name, value in versions.items()))
