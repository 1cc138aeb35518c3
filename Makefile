PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Three keep two cores busy, since tests also wait for servers.
PYTEST := bin/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder
install-into = $(BIN)/uv venv --quiet --clear --seed --python $(BIN)/python $(1) && \
	$(BIN)/uv pip install --quiet --python $(1)/bin/python $(2) --editable '.[spark,delta,mlflow,onnx,serve,dev]'
# The tests' install compiles no module, since few are ever imported. Those that are must be cached.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest test-newest lint pytest system-packages bench

demo: $(VENV)/.installed
	$(BIN)/assay demo

test: lint pytest

pytest: $(VENV)/.installed-dev system-packages
	$(VENV)/$(PYTEST)

# The ends of the ranges in setup.cfg. Each installs an environment of its own, so they are no part of `make test`.
test-oldest: $(VENV)/.installed-dev system-packages
	$(call install-into,$(VENV)-oldest,--constraint constraints-oldest.txt)
	PLAIN_RAY_WORKERS=1 $(VENV)-oldest/$(PYTEST) tests/data tests/training tests/tuning

test-newest: $(VENV)/.installed-dev system-packages
	$(call install-into,$(VENV)-newest,)
	OTHER_PYTHON=$(abspath $(BIN))/python $(VENV)-newest/$(PYTEST)

system-packages:
	scripts/install_system_packages.sh

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Each prints a table. They time things, so they run one at a time; BENCH=serving runs just that one.
BENCH ?= training whole_run folds commands preparation serving ranking telemetry sweep memory faint_effects
bench: $(VENV)/.installed-dev
	for name in $(BENCH); do $(BIN)/python -m benchmarks.$$name || exit 1; done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

# uv takes minutes less than pip. torch goes through pip, whose settings may lead to a build for this machine.
$(VENV)/.installed-dev: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) --no-compile torch uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable '.[spark,delta,mlflow,onnx,serve,dev]'
	touch $@ $(VENV)/.installed
