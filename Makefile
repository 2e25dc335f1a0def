PYTHON ?= python3
BIN = .venv/bin
# The two MALLOC settings keep glibc from handing large arrays back to the system, only to ask for them again.
PYTEST = OMP_NUM_THREADS=1 MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=1073741824 \
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo quick test lint install

demo: install
	$(BIN)/dietsense demo

quick: install
	$(PYTEST) -m "not (weights or browser or slow)" $(PYTEST_ARGS)

test: lint
	$(PYTEST) $(PYTEST_ARGS)

lint: install node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

install: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

node_modules/installed: package-lock.json
	npm ci --silent --no-audit --no-fund
	touch $@
