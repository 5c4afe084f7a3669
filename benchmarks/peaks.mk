.PHONY: benchmark-peaks

# MOODS is built from source, and its bindings predate the project's Python.
.cache/motif_peers/installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python 3.10 .cache/motif_peers
	$(BIN)/uv pip install --quiet --python .cache/motif_peers/bin/python MOODS-python==1.9.4.1 lightmotif==0.10.1
	@touch $@

benchmark-peaks: install .venv/installed-dev .cache/motif_peers/installed ## Measure what ATAC peaks add, and time their scan and a multiome run (needs the real data, a C++ compiler and 5 GB of disk)
	$(BIN)/python benchmarks/peak_accuracy.py
	$(BIN)/python benchmarks/peak_speed.py
