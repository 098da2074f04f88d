PYTHON ?= python3
BIND ?= 127.0.0.1:8000
BIN := .venv/bin

.PHONY: run test lint docs bench

run: .venv/installed
	$(BIN)/clippyops serve --demo --bind $(BIND)

test: .venv/installed-dev
	$(BIN)/pytest -n 3 $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python -m probes.core.diagnosis.guide > docs/causes.md

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed $(wildcard requirements-*.txt)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
