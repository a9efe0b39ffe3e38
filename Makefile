PYTHON ?= python3
PEERS_PYTHON ?= $(PYTHON)
BIN := .venv/bin
BENCHMARKS := everything htw population beta_binomial default_fits two_moons emcee_overhead modes comparison ebm scale

.PHONY: demo test bench

demo: .venv/installed
	$(BIN)/anysampler fit examples/htw_means/config.toml --out runs/demo --overwrite

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal

bench: .venv/installed-dev .venv-peers/installed
	for name in $(BENCHMARKS); do \
		OPENBLAS_NUM_THREADS=1 $(BIN)/python benchmarks/$$name.py $(if $(DATA),--data $(DATA)) || exit; \
	done

.venv-peers/installed: benchmarks/peers/requirements.txt
	$(PEERS_PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
