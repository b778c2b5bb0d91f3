PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Extra arguments, as in: make run ARGS="--preset full"
ARGS ?=
COMMITS ?= 5

.PHONY: run test bench history lint

run: $(VENV)/.base
	$(BIN)/knnbench run $(ARGS)

test: $(VENV)/.test
	$(BIN)/pytest --benchmark-disable $(ARGS)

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

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
