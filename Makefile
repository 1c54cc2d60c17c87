# Each target sets up what it needs in .venv.
PYTHON ?= python3
SCENARIO ?= fading_walk.yaml
BIN := .venv/bin

.PHONY: run install test lint docs

run: .venv/installed-run
	$(BIN)/python -m scenarios.run $(SCENARIO) $(ARGS)

install: .venv/installed-all

test: .venv/installed-all
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal $(ARGS)

lint: .venv/installed-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/installed-run
	$(BIN)/python -m scenarios.reference docs

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed-run: pyproject.toml | $(BIN)/python
	@echo "Installing into .venv. The first time, this takes a few minutes."
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-all: pyproject.toml | $(BIN)/python
	@echo "Installing into .venv. The first time, this takes a few minutes."
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed-run
