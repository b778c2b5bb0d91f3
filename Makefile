PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Extra arguments, as in: make run ARGS="--preset full"
ARGS ?=
COMMITS ?= 5
FLOORS ?= $(VENV)/floors
# Between them, these reach every library that knnbench needs.
FLOORS_TESTS := tests/data tests/cli/test_published_tables.py tests/kernels/test_frames.py \
	tests/explain/test_probes.py tests/report/test_figures.py \
	tests/kernels/test_ladder.py::test_zero_rows tests/cli/test_run.py::test_labelled_data_gets_an_accuracy \
	tests/compare/test_compare.py::test_a_lost_clamp_is_a_regression

.PHONY: run test test-floors bench history lint

run: $(VENV)/.base
	$(BIN)/knnbench run $(ARGS)

test: $(VENV)/.test
	$(BIN)/pytest --benchmark-disable --numprocesses=auto --maxprocesses=4 --dist=worksteal $(ARGS)

test-floors: $(FLOORS)/.installed
	NUMBA_CACHE_DIR=$(abspath $(FLOORS))/numba $(FLOORS)/bin/pytest --quiet -p no:cacheprovider $(FLOORS_TESTS) $(ARGS)

bench: $(VENV)/.test
	$(BIN)/pytest tests/perf --benchmark-columns=median,iqr,rounds --benchmark-sort=mean $(ARGS)

history: $(VENV)/.asv
	$(BIN)/asv run --machine "$$($(BIN)/python tools/asv_machine.py)" --skip-existing --show-stderr \
		"main --max-count=$(COMMITS)" $(ARGS)
	$(BIN)/asv publish
	@echo "To browse the site: $(BIN)/asv preview"

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(FLOORS)/.installed: pyproject.toml tools/floors.py
	$(PYTHON) -m venv $(FLOORS)
	$(PYTHON) tools/floors.py > $(FLOORS)/floors.txt
	$(FLOORS)/bin/python -m pip install --quiet --constraint $(FLOORS)/floors.txt --editable ".[test]" faiss-cpu
	touch $@

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
