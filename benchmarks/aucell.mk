.PHONY: benchmark-aucell

benchmark-aucell: .venv/installed-dev .cache/scenic/bin/python .cache/rustscenic/installed ## Compare AUCell with rustscenic and pySCENIC
	$(BIN)/python benchmarks/aucell.py speed
	$(BIN)/python benchmarks/aucell.py binarisation
