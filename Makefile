# Each target sets itself up: all that it needs is Python 3.11 or newer, and make.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/bnnbench benchmark iris

test: .venv/installed-dev
	$(BIN)/pytest -q

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

# PyTorch tests the engine's GPU path on CPU tensors. It is pinned so that a CPU-only build
# of that version, where pip knows of one, saves a download of several GB.
.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]' torch==2.13.0
	touch $@
