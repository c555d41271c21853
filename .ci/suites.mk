# The slower suites, longest first. They run side by side, since many mostly wait.
PYTHON := .venv/bin/python
SUITES := slow browser postgresql model fleet kills drill observability simulation lint installs \
	deployment model_plans
ON_DATA := public_requests personal_data catalogues real_tools sequences drafts retail

slow = .venv/bin/pytest -q -m slow
browser = MAKEFLAGS= make test-browser
postgresql = TEST_POSTGRESQL=1 .venv/bin/pytest -q -m "" tests/{store,releases,scenarios/{runs,faults,cluster}} \
	tests/cli/commands/test_worker.py
model = MAKEFLAGS= make test-model ARGS="--max-tokens 40"
lint = MAKEFLAGS= make lint

# Smaller than their defaults, which are the sizes that the docs report.
fleet = $(PYTHON) checks/fleet.py --runs 400
kills = $(PYTHON) checks/kills.py --kills 60
simulation = $(PYTHON) checks/simulation.py --first 2000 --schedules 4000 --processes 1

all: $(SUITES) $(if $(wildcard $(DATA)),$(ON_DATA))
	@test -d "$(DATA)" || echo "No public data in $(DATA), so its checks were skipped."

$(SUITES) $(ON_DATA):
	@echo "== $@"
	@time $(or $($@),$(PYTHON) checks/$@.py $(if $(filter $@,$(ON_DATA)),"$(DATA)"))

SHELL := bash
.PHONY: all $(SUITES) $(ON_DATA)
