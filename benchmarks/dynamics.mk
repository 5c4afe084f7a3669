.PHONY: benchmark-dynamics benchmark-dynamics-linear benchmark-dynamics-data benchmark-dynamics-checks \
	benchmark-dynamics-xgboost

DYNAMICS := $(BIN)/netmox dynamics benchmark
DYNAMICS_OUT ?= .cache/dynamics
DYNAMICS_DATA ?= $(or $(NETMOX_TEST_DATA),../shared/data)/structural

benchmark-dynamics: install ## Score all 14 methods for trajectories on six 15-node cases, at reduced size
	$(DYNAMICS) --outdir $(DYNAMICS_OUT)/classical --grid-methods classical,mpm --grid-replicates 1 --neural-steps 200 \
		--tigress-splits 100 --dyngenie3-trees 30 --max-transitions 3000
	$(DYNAMICS) --outdir $(DYNAMICS_OUT)/neural --grid-methods nri,acd,isidg,rcsi --grid-replicates 1 --neural-steps 1000 \
		--isidg-warm-up 5

benchmark-dynamics-linear: install ## Score `linear` under noise, and on every family
	$(DYNAMICS) --outdir $(DYNAMICS_OUT)/noise --grid-methods linear --grid-noise 0,1,3,5
	$(DYNAMICS) --outdir $(DYNAMICS_OUT)/families --grid-methods linear,ppcor,clr --grid-nodes 15,50 --grid-replicates 1 \
		--grid-families BN,CRNA,FW,GCN,GRN,IN,LN,MMO,RNLO,SN,VN --test-trajectories 200 --grid-dynamics netsims

benchmark-dynamics-data: install ## Score the classical methods on EMT and NetSim (needs the real data)
	$(DYNAMICS) --outdir $(DYNAMICS_OUT)/data --grid-data $(DYNAMICS_DATA) --grid-fractions 0.02,1

benchmark-dynamics-checks: install .venv/installed-dev ## Time the simulators and `linear`, and repeat the sanity values
	$(BIN)/python benchmarks/structinfer.py speed
	$(BIN)/python benchmarks/structinfer.py sanity

.cache/xgboost/installed: | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --target $(@D) --no-deps 'xgboost==3.2.*'
	@touch $@

benchmark-dynamics-xgboost: .venv/installed-dev .cache/xgboost/installed ## Compare `xgbgrn` with XGBoost
	PYTHONPATH=.cache/xgboost $(BIN)/python benchmarks/structinfer.py xgboost
