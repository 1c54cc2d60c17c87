# Each target sets up what it needs in .venv.
PYTHON ?= python3
SCENARIO ?= fading_walk.yaml
BIN := .venv/bin

.PHONY: run install test lint docs results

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

# CIFAR10 and STL10 may name folders, and TRACE a drive of the UCC 5G data set.
CIFAR10 ?= cifar10
STL10 ?= stl10
results: .venv/installed-all
	$(BIN)/python -m benchmarks.paper --cifar10 $(CIFAR10) --stl10 $(STL10)
	$(BIN)/python -m benchmarks.targets --data $(CIFAR10) $(if $(TRACE),--trace $(TRACE))
	$(BIN)/python -m benchmarks.targets --data $(CIFAR10) --policies pssg --seeds 20 \
	  --links 'Rayleigh.* (5|10)$$' --name targets-20-seeds
	$(BIN)/python -m benchmarks.decoder
	$(BIN)/python -m benchmarks.redundancy
	$(BIN)/python -m benchmarks.adoption --data $(CIFAR10)
	$(BIN)/python -m benchmarks.fusion --data $(CIFAR10) $(if $(ETH80),--eth80 $(ETH80))
	for name in split split_bytes walk prenet schemes jpeg capacity; do \
	  $(BIN)/python -m benchmarks.$$name --data $(CIFAR10) || exit; done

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
