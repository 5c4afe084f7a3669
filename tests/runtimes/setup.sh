#!/usr/bin/env bash
# Installs what the runtime tests need on a fresh Debian 12 machine. Run as root; a second run installs nothing.
set -euo pipefail

cache="$(cd "$(dirname "$0")/../.." && pwd)/.cache/runtimes"

fail() {
    echo "$0: $1" >&2
    exit 1
}

[ "$(id -u)" = 0 ] || fail "run as root: the tests build a base system and start Slurm"
command -v apt-get >/dev/null || fail "needs Debian's apt-get"
command -v micromamba >/dev/null || fail "install micromamba: it provides Apptainer and goes into the base image"

missing=()
for pair in podman:podman buildah:buildah runc:runc debootstrap:debootstrap docker:docker.io make:make \
    slurmctld:slurmctld slurmd:slurmd sbatch:slurm-client setpriv:util-linux; do
    command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
done
if [ ${#missing[@]} -gt 0 ]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi

# Debian 12 has no Apptainer package.
if [ ! -x "$cache/apptainer/bin/apptainer" ]; then
    micromamba create --yes --quiet --prefix "$cache/apptainer" --override-channels --channel conda-forge apptainer
fi
