# The slower suites, longest first. They run side by side, since many mostly wait.
PYTEST := .venv/bin/pytest -q
SUITES := slow data browser postgresql system model lint

slow = $(PYTEST) -m slow
data = $(PYTEST) -m data tests/public_data $(if $(wildcard $(DATA)),--data="$(DATA)")
browser = MAKEFLAGS= make test-browser
postgresql = TEST_POSTGRESQL=1 $(PYTEST) -m "" tests/{store,releases,scenarios/{runs,faults,cluster}} \
	tests/cli/commands/test_worker.py
system = $(PYTEST) -m system tests/system
model = MAKEFLAGS= make test-model
lint = MAKEFLAGS= make lint

all: $(SUITES)
	@test -d "$(DATA)" || echo "No public data in $(DATA), so its tests were skipped."

$(SUITES):
	@echo "== $@"
	@time $($@)

SHELL := bash
.PHONY: all $(SUITES)
