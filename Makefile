# Each target installs what it needs and says so. docs/development.md has the details.

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/workerpool
UV_VERSION := 0.14.0
OWN_UV := $(CACHE)/uv-$(UV_VERSION)/bin/uv
UV := $(or $(shell command -v uv),$(OWN_UV))
RUN := $(UV) run --locked

# These tests mostly wait, for pods or for load to be measured, so they can outnumber the cores.
E2E_WORKERS ?= 6
INTEGRATION_WORKERS ?= 8

# Some tests call uv themselves.
export PATH := $(PATH):$(dir $(OWN_UV))

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help demo demo-reports test lint unit integration examples e2e generate single-file cluster-up cluster-down

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: | $(UV) ## Watch a burst and a release on a local cluster
	@$(RUN) python -m hack.demo

demo-reports: | $(UV) ## Start the report service of examples/reports on a local cluster
	@$(RUN) python -m hack.demo_reports

test: lint unit integration examples e2e ## Run every check and test

lint: | $(UV) ## Check style, types and the direction of imports
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

unit: | $(UV) ## Run the unit tests; ARGS go to pytest
	$(RUN) pytest tests/unit --numprocesses auto $(ARGS)

integration: | $(UV) ## Test against real servers on loopback; ARGS go to pytest
	$(RUN) pytest tests/integration --numprocesses $(INTEGRATION_WORKERS) --maxschedchunk 1 $(ARGS)

examples: | $(UV) ## Test examples/reports in its own environment; ARGS go to pytest
	$(RUN) python -m hack.examples $(ARGS)

e2e: | $(UV) ## Test on a real cluster; a part of it with ARGS="-k name"
	$(RUN) python -m hack.cluster run -- pytest tests/e2e --numprocesses $(E2E_WORKERS) --maxschedchunk 1 $(ARGS)

generate: | $(UV) ## Rewrite the files that are generated from the models
	$(RUN) python -m hack.generate

single-file: | $(UV) ## Build dist/workerpool-run, the process master as one file
	$(RUN) python -m hack.single_file

cluster-up: | $(UV) ## Keep a test cluster running, to make repeated e2e runs quicker
	@$(RUN) python -m hack.cluster up

cluster-down: | $(UV) ## Remove that cluster
	@$(RUN) python -m hack.cluster down

$(OWN_UV):
	@echo "==> Installing uv $(UV_VERSION) from PyPI into $(@D)"
	@python3 -m venv $(dir $(@D))
	@$(@D)/python -m pip install --quiet uv==$(UV_VERSION)
