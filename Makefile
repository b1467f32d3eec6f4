PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Passed on to pytest, as in: make run ARGS="--dbms mysql:8.0"
ARGS ?=

SERVERS := mysql:5.7 mysql:8.0 mysql:8.4 mysql:9.6 mysql:9.7 mariadb:10.5 mariadb:10.11 \
           mariadb:11.8 mongodb:5.0 mongodb:6.0 mongodb:7.0 mongodb:8.0 mongodb:8

# Fails if a stored history gives another verdict than its scenario got.
JUDGE_AGAIN := $(BIN)/python tests/support/rejudge.py reports/latest

# No test asks a vendor's registry for a server that its usual source lacks.
quick test full: export PULLPLUG_REGISTRY := off

.PHONY: run quick test lint full docs

run: $(VENV)/.ready
	$(BIN)/pytest scenarios/crash_recovery -n 2 -v $(ARGS)

quick: $(VENV)/.ready
	$(BIN)/pytest tests -m no_server -n 2 $(ARGS)

# Three workers suit two cores, since many tests wait for a server's own timeouts.
test: $(VENV)/.ready
	$(BIN)/pytest tests -m "not full" -n 3 --dist worksteal $(ARGS)
	$(BIN)/pytest scenarios --smoke -n 3 $(ARGS)
	$(JUDGE_AGAIN)

lint: $(VENV)/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.ready
	$(BIN)/python docs/generate.py

full: test
	$(BIN)/pytest tests -m full -n 3 $(ARGS)
	$(BIN)/pytest tests/full $(ARGS)
	$(BIN)/pytest scenarios -n 2 $(addprefix --dbms ,$(SERVERS)) $(ARGS)
	$(JUDGE_AGAIN)

$(VENV)/.ready: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"pullplug needs Python 3.11 or newer. Name one with: make PYTHON=python3.12")'
	@echo 'Installing pullplug into $(VENV), which takes about half a minute.'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
