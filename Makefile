PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: setup demo test lint generate

setup: .venv/.installed

demo: .venv/.installed
	$(BIN)/keenwatch sample demo/house.mp4
	$(BIN)/keenwatch analyze demo/house.mp4 --out demo

test: .venv/.installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/generate_stubs.py --check
	$(BIN)/python scripts/generate_settings.py --check

generate: .venv/.installed-dev
	$(BIN)/python scripts/generate_stubs.py
	$(BIN)/python scripts/generate_settings.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Keenwatch needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv. The first time takes a few minutes and about 7 GB."
	$(INSTALL) --editable .
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) --editable '.[dev,descriptions,plots,s3]'
	@touch $@
