#!/usr/bin/env bash
# Builds /netmox-env inside an image: install.sh cpu|cuda|scenic
# One step, so that no layer keeps what a later one deletes.
set -euo pipefail

kind=$1
recipe=$(dirname "$0")
[ "$kind" != scenic ] || recipe=$recipe/scenic
# Not under /opt or /usr: Nextflow mounts host directories at their own paths, and a checkout there would hide it.
prefix=/netmox-env
python=$prefix/bin/python3
temporary=$(mktemp -d)
export HOME=$temporary MAMBA_ROOT_PREFIX=$temporary/mamba PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PIP_COMPILE=0

# Nextflow measures tasks with `ps`. It is named here because environment.yml must also resolve on macOS.
sed '/^dependencies:/a\  - procps-ng=4.0.6' "$recipe/environment.yml" >"$temporary/environment.yml"
micromamba create --yes --quiet --no-pyc --prefix $prefix --file "$temporary/environment.yml"
if [ "$kind" = scenic ]; then
    $python -m pip install --quiet --no-deps --requirement "$recipe/requirements.txt"
    modules='arboreto.core, pyscenic.aucell, pyscenic.transform, pyscenic.utils'
else
    $python -m pip check
    # Only torch.compile uses triton, and that needs a C compiler, which the image lacks.
    $python -m pip uninstall --quiet --yes triton
    modules='anndata, Bio.motifs, isal.igzip, pyarrow.parquet, scanpy, skmisc.loess, torch'
fi

packages=$($python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
rm -rf $prefix/{include,man} $prefix/share/{doc,info,man} "$packages"/torch/{include,test} "$packages"/nvidia/*/include
for name in h5py networkx numba pandas pyarrow scipy sklearn statsmodels sympy; do
    [ ! -d "$packages/$name" ] || find "$packages/$name" -type d -name tests -prune -exec rm -rf {} +
done
find $prefix -name '*.a' -delete
if [ "$kind" = cpu ]; then
    # torch's wheel links to some CUDA libraries. It loads the others only for a GPU.
    $python -c 'import torch; print(open("/proc/self/maps").read())' | grep -o "$prefix/.*" >"$temporary/loaded.txt"
    find "$packages/nvidia" -type f -name '*.so*' | grep -vxFf "$temporary/loaded.txt" | xargs rm
fi

# Tasks cannot write bytecode, and unchecked hashes stay valid when a conversion changes the files' times.
# A few files are written for other Pythons and do not compile.
$python -m compileall -qq -f -j 0 --invalidation-mode unchecked-hash "$(dirname "$packages")" || true

$python -W ignore -c "import $modules"
rm -rf "$temporary"
