PYTHON_VERSION := $(shell cat .python-version)
# A version for uv to find or download, or the path of an interpreter.
PYTHON = $(PYTHON_VERSION)
OUTDIR ?= results
BIN := .venv/bin
VENV_VERSION := $(shell $(BIN)/python -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null)

.DEFAULT_GOAL := help
.PHONY: FORCE help install demo test test-slow lint format generate pin fuzz test-gpu test-install test-kills test-manual benchmark benchmark-default benchmark-scale

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 28

# A .venv of another Python, or one whose interpreter is gone, is replaced.
$(BIN)/uv: $(if $(filter $(PYTHON_VERSION),$(VENV_VERSION)),,FORCE)
	tools/create_venv.sh .venv "$(PYTHON)"
	@touch $@

.venv/installed: pyproject.toml $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[dev]'
	@touch $@

$(BIN)/nextflow: $(BIN)/uv tools/nextflow/launcher.sh tools/nextflow/nextflow.pom.xml
	tools/install_nextflow.sh .venv

# The tests that need one of these two skip without it, and say so.
$(BIN)/nextflow-strict: $(BIN)/uv tools/nextflow/launcher.sh tools/nextflow/nextflow-strict.pom.xml
	-tools/install_nextflow.sh .venv --strict

.cache/scenic/bin/python: | $(BIN)/uv
	-tools/install_scenic.sh .cache/scenic

# Debian has no package of Firefox's driver. The Firefox tests skip without one.
.cache/geckodriver/bin/geckodriver:
	-micromamba create --yes --quiet --prefix "$(CURDIR)/.cache/geckodriver" --override-channels --channel conda-forge geckodriver

install: .venv/installed $(BIN)/nextflow ## Put netmox and nextflow in .venv/bin

demo: install ## Run the pipeline on a small simulated study
	$(BIN)/nextflow run . -profile test --outdir "$(OUTDIR)"
	@echo "The networks of the SIMULATED study are in $(OUTDIR)/networks. docs/output.md explains them."

test: install lint $(BIN)/nextflow-strict .cache/scenic/bin/python ## Lint, and run the quick tests that need no container or GPU
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

test-slow: install .venv/installed-dev .cache/geckodriver/bin/geckodriver $(BIN)/nextflow-strict .cache/scenic/bin/python ## Run the tests that are too slow for `make test`
	$(BIN)/pytest --numprocesses 2 -m slow

lint: .venv/installed-dev ## Run ruff and mypy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: .venv/installed-dev ## Format the Python code
	$(BIN)/ruff check --fix --select I .
	$(BIN)/ruff format .

generate: .venv/installed ## Rewrite the schema and the parameter tables after a change to an option or method
	$(BIN)/python tools/generate.py

pin: $(BIN)/uv ## Pin the libraries of the images and the conda profile to their latest releases
	set -e; pins=$$($(BIN)/uv pip compile --quiet --refresh --python $(BIN)/python --universal --no-annotate --no-header pyproject.toml); \
		header=$$(sed '/- pip:/q' containers/environment.yml); \
		{ echo "$$header"; echo "$$pins" | sed 's/^/      - /'; } >containers/environment.yml

fuzz: .venv/installed-dev ## Feed each parser many damaged files
	NETMOX_FUZZ_EXAMPLES=5000 $(BIN)/pytest --numprocesses 2 tests/faults/test_fuzzed_files.py

test-gpu: .venv/installed-dev ## Compare CUDA with the CPU, and time it (needs an NVIDIA GPU)
	$(BIN)/pytest tests/gpu
	$(BIN)/python benchmarks/gpu.py

test-install: .venv/installed-dev ## Install a wheel, and this repository by its git URL, and run the demo with each
	$(BIN)/pytest tests/install

test-manual: install .venv/installed-dev .cache/scenic/bin/python runtimes-setup ## Run the commands of the README and the docs in a fresh clone
	$(BIN)/pytest tests/manual

benchmark: install .venv/installed-dev .cache/scenic/bin/python ## Time AENetMoX against the plain recipe, then every command and method (needs the real data, 20 GB of memory and about an hour)
	$(BIN)/python benchmarks/aenetmox.py
	$(BIN)/python benchmarks/timing_table.py

benchmark-default: install .venv/installed-dev ## Time the default run against the plain recipe, through Nextflow, and on 500 groups (needs the real data)
	$(BIN)/python benchmarks/default_run.py

benchmark-scale: install .venv/installed-dev ## Run 1,170,000 cells to the report (needs the real data and 35 GB of disk)
	$(BIN)/python benchmarks/scale.py

test-kills: install .venv/installed-dev ## Kill 20 runs of each front end at random moments, and resume them
	$(BIN)/python benchmarks/kills.py

include containers/images.mk benchmarks/*.mk
