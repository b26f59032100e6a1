# Each target sets up what it needs in .venv.
PYTHON ?= python3
PYTHON_3_13 ?= python3.13
BIN := .venv/bin

.PHONY: demo test test-rabbitmq test-home-assistant lint bench soak

demo: .venv/has-demo
	$(BIN)/streamlearn demo $(ARGS)

test: .venv/has-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

# Needs rabbitmq-server, rabbitmqctl and epmd on the PATH; conda-forge's rabbitmq-server has all three.
test-rabbitmq: .venv/has-test
	NO_SKIPS=1 $(BIN)/pytest tests/daemon --rabbitmq $(ARGS)

# Home Assistant pins its own dependencies and needs Python 3.13, so it gets an environment of its own.
test-home-assistant: .venv/has-test build/home-assistant/installed
	HOME_ASSISTANT_PYTHON=build/home-assistant/bin/python NO_SKIPS=1 $(BIN)/pytest tests/home_assistant/check.py $(ARGS)

build/home-assistant/installed:
	$(PYTHON_3_13) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check homeassistant==2026.2.3 paho-mqtt==2.1.0
	touch $@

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
