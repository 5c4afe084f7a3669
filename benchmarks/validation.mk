.PHONY: benchmark-held-out benchmark-perturbation

benchmark-held-out: .venv/installed-dev ## Score five methods by their prediction of held-out cells (needs the real data)
	$(BIN)/python benchmarks/held_out.py --work .cache/validation

benchmark-perturbation: .venv/installed-dev ## Score five methods on measured TF perturbations (needs the real data)
	$(BIN)/python benchmarks/perturbation.py --work .cache/validation
