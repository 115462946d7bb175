PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: run test lint notebooks bench

run: $(VENV)/.installed
	$(BIN)/kalmanlab $(ARGS)

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

notebooks: $(VENV)/.installed-notebooks
	$(BIN)/jupyter-lab notebooks $(ARGS)

bench: $(VENV)/.installed-bench
	for script in tests/benchmarks/bench_*.py; do PYTHONPATH=tests $(BIN)/python $$script || exit; done

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@ $(VENV)/.installed
