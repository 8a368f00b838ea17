# Each target sets itself up: all that it needs is Python 3.11 or newer, and make.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-old-pandas lint

demo: .venv/installed
	$(BIN)/bnnbench benchmark iris

# Two workers, since each may be compiling a Stan program, which takes 3 GB.
test: .venv/installed-dev
	$(BIN)/pytest -q --numprocesses 2 --dist worksteal

test-old-pandas: .venv/old-pandas
	PYTHONPATH=$(CURDIR)/$< $(BIN)/pytest -q tests/tables tests/cli/test_files_in_and_out.py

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

# The oldest pandas that is supported, in a folder that goes ahead of the installed one.
.venv/old-pandas: .venv/installed-dev
	rm -rf $@
	$(BIN)/pip install --quiet --no-deps --target $@ 'pandas==2.2.*' pytz tzdata
