PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# One thread each, or the test processes would compete for the cores. They start many more, which
# should find the package's bytecode.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses auto

.PHONY: run quick test lint docs

run: $(VENV)/installed
	$(BIN)/shortbench evaluate --method deep_ensemble

quick: $(VENV)/installed
	$(PYTEST) -m 'not slow'

test: $(VENV)/installed
	$(PYTEST)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/installed
	$(BIN)/python tools/site_pages.py
	$(BIN)/zensical build --strict --clean

$(VENV)/installed: pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "shortbench needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --editable '.[dev]'
	touch $@
