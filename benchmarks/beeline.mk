.PHONY: benchmark-consensus benchmark-consensus-speed

REGDIFFUSION := .cache/regdiffusion-venv

# Its own environment, which borrows torch and the other large libraries from ours.
$(REGDIFFUSION)/installed: | .venv/installed-dev
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(REGDIFFUSION)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python pyvis
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --no-deps regdiffusion==0.2.3
	echo $(CURDIR)/.venv/lib/*/site-packages >$$(echo $(REGDIFFUSION)/lib/*/site-packages)/netmox-venv.pth
	@touch $@

benchmark-consensus: $(REGDIFFUSION)/installed ## Score layers, aggregators and RegDiffusion on BEELINE's matrices
	$(BIN)/python benchmarks/beeline_scores.py

benchmark-consensus-speed: $(REGDIFFUSION)/installed ## Time `consensus` against RegDiffusion
	$(BIN)/python benchmarks/beeline_speed.py
