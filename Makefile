# `make demo` and `make test` set up all that they need, in .venv and in the user's cache.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check-shipping lint bench lock compiled

demo: .venv/.run compiled
	$(BIN)/reconciler demo

test: .venv/.dev compiled
	$(BIN)/pytest -n 2 --dist worksteal -q $(ARGS)

# Runs the image and the systemd units for real. Needs root; see docs/install.md.
check-shipping: .venv/.dev
	tests/shipping/run.sh $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

bench: .venv/.dev compiled
	$(BIN)/python -m benchmarks.peers $(ARGS)

# Needs uv. Run it after a change to the dependencies in pyproject.toml.
UV ?= uv
COMPILE := $(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml
lock:
	$(COMPILE) --extra sandbox -o requirements.lock
	$(COMPILE) --extra sandbox --extra dev -c requirements.lock -o requirements-dev.lock

# Where Python may not write bytecode, each start would compile the source anew.
compiled: .venv/.run
	@$(BIN)/python -m compileall -q reconciler

.venv/.run: requirements.lock pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: set PYTHON.")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@

.venv/.dev: requirements-dev.lock .venv/.run
	$(BIN)/pip install --quiet -r requirements-dev.lock
	@touch $@
