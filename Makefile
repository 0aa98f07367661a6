# `make run` and `make test` make their own environment in .venv. They need Python 3.11 or later, and Node for the canvas.
PYTHON ?= python3
PORT ?= 8000
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
CANVAS := flows/canvas
CANVAS_SOURCE := $(shell find $(CANVAS) \( -name node_modules -o -name generated -o -name tests \) -prune -o -type f -print)

# Without cached bytecode every command takes seconds to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-postgres test-canvas lint canvas api-types docs pictures lock

run: $(VENV)/.installed canvas
	@$(BIN)/qadra serve --port $(PORT) --demo

test: $(VENV)/.installed-dev test-canvas
	$(BIN)/python -m tests

test-postgres: $(VENV)/.installed-dev canvas
	QADRA_TEST_DATABASE=postgres $(BIN)/python -m pytest -q -n 3 --dist worksteal -m database

test-canvas: canvas
	@if command -v npm >/dev/null; then cd $(CANVAS) && npm test --silent; \
	else echo "SKIPPED: the canvas's unit tests, as Node is not installed."; [ -z "$$QADRA_TEST_STRICT" ]; fi

lint: $(VENV)/.installed-dev api-types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings
	cd $(CANVAS) && npm run --silent lint && npm run --silent typecheck

canvas: flows/static/canvas/.built

# The canvas's types for the API, made from the server's schema. Type checking needs them, and building does not.
api-types: $(VENV)/.installed-dev canvas
	@mkdir -p $(CANVAS)/generated
	$(BIN)/python manage.py spectacular --validate --fail-on-warn --settings tests.settings \
		--format openapi-json --file $(CANVAS)/generated/openapi.json
	cd $(CANVAS) && npm run --silent api-types

docs: $(VENV)/.installed
	$(BIN)/python docs/write_nodes.py

# The tutorial's pictures, taken by the test that follows its steps. It needs Chromium.
pictures: $(VENV)/.installed-dev canvas
	QADRA_TEST_PICTURES=1 QADRA_TEST_STRICT=1 $(BIN)/python -m pytest -q tests/browser/test_tutorial.py

# The versions that CI tests.
lock: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-header --no-annotate --quiet -o constraints.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit("Qadra needs Python 3.11 or later; try: make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.installed

flows/static/canvas/.built: $(CANVAS_SOURCE)
	@if command -v npm >/dev/null; then \
		(cd $(CANVAS) && npm ci --silent --no-audit --no-fund && npm run --silent build) && touch $@; \
	else echo "Node is not installed, so the canvas is not built. Everything else works."; fi
