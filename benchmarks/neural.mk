.PHONY: benchmark-neural benchmark-rcsi benchmark-neural-direction

benchmark-neural: .venv/installed-dev ## Train the five neural methods on 5-node Springs (4 minutes)
	$(BIN)/python benchmarks/neural.py learning

benchmark-rcsi: .venv/installed-dev ## Draw RCSI's curves beside iSIDG's and NRI's (needs the real data; 15 minutes)
	$(BIN)/python benchmarks/neural.py curves

benchmark-neural-direction: .venv/installed-dev ## Train the five neural methods on NetSims GRN graphs, in both directions (20 minutes)
	$(BIN)/python benchmarks/neural.py direction
