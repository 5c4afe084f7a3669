.PHONY: benchmark-paper benchmark-paper-preset benchmark-fusion benchmark-regulators benchmark-contrasts calibration benchmark-arboreto \
	benchmark-arboreto-speed benchmark-scenic benchmark-clr benchmark-references benchmark-report benchmark-groups

SCENIC := .cache/scenic/bin/python
RUSTSCENIC := .cache/rustscenic

$(RUSTSCENIC)/installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(RUSTSCENIC)
	$(BIN)/uv pip install --quiet --python $(RUSTSCENIC)/bin/python rustscenic==0.5.1
	@touch $@

benchmark-paper: .venv/installed-dev $(SCENIC) ## Redo the AENetMoX paper's comparison on five public sets
	$(BIN)/python benchmarks/paper.py --work .cache/paper --methods aenetmox,aemox,aex,clr,grnboost2,scenic \
		--scenic-python $(SCENIC)

benchmark-paper-preset: .venv/installed-dev ## Redo its ablation with its own settings
	$(BIN)/python benchmarks/paper.py --work .cache/paper --preset paper --methods aenetmox,aemox,aex

benchmark-fusion: .venv/installed-dev ## Score `fusion`, its terms and its peers
	$(BIN)/python benchmarks/fusion.py --work .cache/fusion --peers aenetmox,grnboost2,scenic

benchmark-groups: .venv/installed-dev ## Score the networks of small groups, and count their edges in null studies
	$(BIN)/python benchmarks/group_networks.py

benchmark-regulators: .venv/installed-dev $(SCENIC) ## Count the textbook TFs that each ranking of regulators finds
	$(BIN)/python benchmarks/regulators.py --work .cache/regulators --scenic-python $(SCENIC)

benchmark-contrasts: .venv/installed-dev ## Count the contrasts' errors where the answer is known
	$(BIN)/python benchmarks/study_design.py

calibration: .venv/installed-dev ## Print the findings of null studies with depth, donors and cell-type mix (needs the real data)
	$(BIN)/python benchmarks/calibration.py

benchmark-arboreto: .venv/installed-dev $(SCENIC) ## Compare the edges of `grnboost2` with arboreto's
	$(BIN)/python benchmarks/grnboost2_agreement.py

benchmark-arboreto-speed: .venv/installed-dev $(SCENIC) $(RUSTSCENIC)/installed ## Time `grnboost2` against arboreto and rustscenic
	$(BIN)/python benchmarks/grnboost2_speed.py --sample 24

benchmark-scenic: .venv/installed-dev $(SCENIC) $(RUSTSCENIC)/installed ## Time pySCENIC's protocol, and `ctx` against both peers
	$(BIN)/python benchmarks/scenic_speed.py --work .cache/scenic_speed

benchmark-clr: .venv/installed-dev ## Time `clr` on 117,000 cells against scikit-learn
	$(BIN)/python benchmarks/clr_speed.py

benchmark-references: .venv/installed-dev ## Time the reference directory's build, from generated files of the real size
	$(BIN)/python benchmarks/reference_build.py

benchmark-report: .venv/installed-dev ## Time the build and the opening of a large report (needs Chromium and Firefox)
	$(BIN)/python benchmarks/report_speed.py
