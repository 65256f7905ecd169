PYTHON ?= python3
# Options for pytest, such as PYTEST_ARGS="-k mig".
PYTEST_ARGS ?=
# The benchmarks to run, such as BENCH="render base". Default: all.
BENCH ?=

BIN := .venv/bin
GPUFLEET := $(BIN)/python -m gpufleet

# Tests start gpufleet many times, and each start would compile it again.
unexport PYTHONDONTWRITEBYTECODE
export PYTHONPATH := $(CURDIR)/generator
export PATH := $(CURDIR)/.tools/bin:$(PATH)
export GPUFLEET_CACHE ?= $(CURDIR)/.cache

.DEFAULT_GOAL := help
.PHONY: help render validate test test-controllers lint tools generated bench clean venv venv-dev
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-17s %s\n", $$1, $$2}' Makefile

render: venv ## Render clusters/ into overlays/ (needs only Python)
	$(GPUFLEET) render

validate: tools ## Build overlays/ with kustomize and check it with kubeconform
	$(GPUFLEET) validate

# loadfile keeps a module on one worker, so that its control plane starts once.
# A test validates overlays/, so that it can skip where the CRDs cannot be downloaded.
test: tools lint ## Run the linters, the quick tests and render --check
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(PYTEST_ARGS)
	$(GPUFLEET) render --check

test-controllers: tools ## Build the real operators, Argo CD and Flux, and run the lab
	$(BIN)/python -m tests.lab.programs
	$(BIN)/python -m tests.lab $(PYTEST_ARGS)

lint: venv-dev ## Run ruff, mypy and import-linter
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

tools: venv-dev ## Install kustomize, kubeconform and the other real programs into .tools/
	@$(BIN)/python -m tests.support.install

generated: venv-dev ## Regenerate schemas/ and the reference pages in docs/
	$(BIN)/python -m scripts.generate

bench: tools ## Run the benchmarks
	$(BIN)/python -m benchmarks $(BENCH)

clean: ## Remove everything that make installed or cached
	rm -rf .venv .tools .cache build dist generator/*.egg-info
	rm -rf .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache
	find . -name __pycache__ -type d -prune -exec rm -rf {} +

venv:
	@$(PYTHON) -I scripts/make_venv.py

venv-dev:
	@$(PYTHON) -I scripts/make_venv.py dev
