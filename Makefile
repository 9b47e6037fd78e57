.PHONY: help up down unit test e2e e2e-all faults bench conformance lint docs lock wheel setup setup-dev root
.NOTPARALLEL:

# Activation selects the lab's backend, so these targets never reach a real stack.
IN_VENV := . .venv/bin/activate &&
PULUMI := $(IN_VENV) PULUMI_SKIP_UPDATE_CHECK=true pulumi
PYTEST := $(IN_VENV) pytest
# The markers that pyproject.toml leaves out of a plain `pytest`.
E2E := api or lab or vm or long or slow

help: ## This list
	@sed -n 's/^\([a-z0-9-]*\):.*## /make \1\t/p' Makefile | expand -t 16

up: root setup ## Bring up the dev stack in the lab, and prove that it works
	@$(IN_VENV) slipway lab supplies
	@echo "==> Building the cluster with \`pulumi up\` (about 2 minutes)"
	@$(PULUMI) up --stack dev --refresh --yes --skip-preview --parallel 1000 --suppress-outputs
	@$(IN_VENV) slipway lab check --stack dev

down: root setup ## Remove the dev stack's cluster and machines
	@$(PULUMI) destroy --stack dev --yes --skip-preview --parallel 1000 --suppress-outputs
	@rm -f .lab/kubeconfig

unit: setup-dev ## The quick tests: our Python code alone (under a minute)
	@$(PYTEST) -m unit --numprocesses 2 --dist worksteal $(ARGS)

test: setup-dev ## The tests that need no root and no compiler
	@echo "==> Running the tests (about 6 minutes)"
	@$(PYTEST) --numprocesses 3 --dist worksteal $(ARGS)

e2e: root setup-dev ## The real-cluster tests that CI has time for
	@$(PYTEST) -m '($(E2E)) and not slow' --verbose --durations 15 $(ARGS)

e2e-all: root setup-dev ## All real-cluster tests but the fault matrix (about 3 hours)
	@$(PYTEST) -m '$(E2E)' --verbose --durations 25 $(ARGS)

bench: root setup-dev ## Measure against bare kubeadm and Pulumi; fails on a missed target
	@$(IN_VENV) python -m bench $(ARGS)

conformance: up ## Kubernetes' conformance tests on the dev stack (it compiles them first, and it resumes)
	@$(IN_VENV) python -m tests.conformance $(ARGS)

faults: root setup-dev ## Every fault at every step of every operation, in the lab (many hours; it resumes)
	@$(IN_VENV) FAULTS_JOURNAL=.lab/faults pytest -m lab --verbose tests/faults/test_matrix.py $(ARGS)

lint: setup-dev ## Static checks
	$(IN_VENV) ruff check . && ruff format --check .
	$(IN_VENV) mypy --package slipway --module tests.contract.misspelt && mypy __main__.py && mypy examples/own-program/__main__.py
	$(IN_VENV) shellcheck .ci/run plugin/* scripts/*.sh slipway/lab/core/root/usr/local/sbin/* bench/idle/plugin/* \
	  $$(find slipway bench tests/support/faults -name '*.sh')
	$(IN_VENV) lint-imports --no-logo

docs: setup ## Write docs/reference/settings.md from the models
	$(IN_VENV) python -m slipway.settings.core.reference >docs/reference/settings.md

lock: ## Pin the dependencies of pyproject.toml again
	scripts/lock.sh $(ARGS)

wheel: setup ## Build the package into dist/
	$(IN_VENV) pip wheel --quiet --no-deps --wheel-dir dist .

setup:
	@scripts/setup.sh requirements.txt
	@.venv/bin/slipway lab setup

setup-dev: setup
	@scripts/setup.sh requirements-dev.txt
	@.venv/bin/slipway lab setup

root:
	@[ "$$(uname -s)" = Linux ] && [ "$$(id -u)" = 0 ] || { \
	  echo "The lab needs root on Linux, since it makes network namespaces and containers." >&2; \
	  echo "Run this with sudo, on Debian. \`make test\` and stacks on real machines need neither." >&2; exit 1; }
