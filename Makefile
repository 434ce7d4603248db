PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test docs

demo: .venv/demo-installed
	$(BIN)/python docs/examples/demo.py

test: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/mkdocs build --strict --quiet
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses 2 --dist loadfile

docs: .venv/dev-installed
	$(BIN)/mkdocs serve

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/demo-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[plot]"
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[dev]"
	touch $@
