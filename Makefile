PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint setup lock

run: setup
	@if [ -t 0 ] && [ -t 1 ]; then $(BIN)/carmtui --first-run; else $(BIN)/carmtui bench; fi

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

setup: $(VENV)/installed

$(VENV)/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -r requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@

# Needs uv.
lock:
	uv pip compile --quiet --universal --python-version 3.10 --extra dev --no-header --no-annotate \
		pyproject.toml -o requirements.lock
