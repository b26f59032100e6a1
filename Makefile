# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-rabbitmq lint bench soak

demo: .venv/has-demo
	$(BIN)/streamlearn demo $(ARGS)

test: .venv/has-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

# Needs rabbitmq-server, rabbitmqctl and epmd on the PATH; conda-forge's rabbitmq-server has all three.
test-rabbitmq: .venv/has-test
	NO_SKIPS=1 $(BIN)/pytest tests/daemon --rabbitmq $(ARGS)

lint: .venv/has-lint .venv/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ARGS)

soak: .venv/has-bench
	$(BIN)/python -m benchmarks.soak $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
