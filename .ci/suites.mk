# The slower suites, longest first. They run side by side, because many tests mostly wait.
PYTEST := .venv/bin/pytest -q
SUITES := system slow postgresql model browser data long lint
LONG := tests/examples/test_shop_drill.py tests/scenarios/crashes/test_random_kills.py

slow = $(PYTEST) -m "slow and not postgresql" -n 2 --dist worksteal $(LONG:%=--ignore=%)
long = $(PYTEST) -m slow $(LONG)
postgresql = TEST_POSTGRESQL=1 $(PYTEST) -m "not sqlite" \
	tests/{store,releases,scenarios/{runs,faults,cluster}} tests/cli/commands/test_worker.py
browser = MAKEFLAGS= make test-browser
system = $(PYTEST) -m system tests/system
model = MAKEFLAGS= make test-model
data = $(PYTEST) -m data tests/public_data $(if $(wildcard $(DATA)),--data="$(DATA)")
lint = MAKEFLAGS= make lint

all: $(SUITES)
	@test -d "$(DATA)" || echo "No public data in $(DATA), so its tests were skipped."

$(SUITES):
	@echo "== $@"
	@time $($@)

SHELL := bash
.PHONY: all $(SUITES)
