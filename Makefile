PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin
MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
GGUF = $(if $(filter %.gguf,$(MODEL)),$(MODEL),.model_cache/$(MODEL).gguf)
AXE_VERSION := 4.14.1
AXE := .cache/axe-core-$(AXE_VERSION)/axe.min.js

# The tests start hundreds of processes, and each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run stack test test-model test-browser screenshot chromium bench lint format install

run: install  ## Serve the shop on 127.0.0.1:8000; pass flags as ARGS="--port 9000"
	$(BIN)/sayso serve $(ARGS)

stack: install  ## PostgreSQL, agents, API, worker, Prometheus and Jaeger, without Docker
	$(BIN)/python -m scripts.stack $(ARGS)

test: install  ## The quick suite
	$(BIN)/pytest -q -n auto --dist worksteal $(ARGS)

test-model: install $(GGUF)  ## Plan with a real model under llama.cpp; MODEL=owner/name or a .gguf file
	$(BIN)/pytest -q -s -m model tests/real_model --model=$(GGUF) $(ARGS)

.model_cache/%.gguf: | $(UV)
	$(UV) run --script scripts/fetch_model.py $* $@

test-browser: chromium $(AXE)  ## The web app, in Chromium
	$(BIN)/pytest -q -m browser tests/browser $(ARGS)

screenshot: chromium  ## Make docs/screenshot.png again
	$(BIN)/python -m scripts.screenshot docs/screenshot.png

bench: install  ## Every measure beside its target, or ARGS="sqlite gates"
	$(UV) run --locked --group bench python -m benchmarks $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

install: .venv/.installed

.venv/.installed: pyproject.toml uv.lock | $(UV)
	$(UV) sync --locked
	@touch $@

chromium: install
	$(BIN)/python -m tests.support.chromium || $(BIN)/playwright install --only-shell chromium

$(AXE):
	mkdir -p $(@D)
	cd $(@D) && npm pack --silent axe-core@$(AXE_VERSION) \
		&& tar -xzf axe-core-$(AXE_VERSION).tgz --strip-components=1 package/axe.min.js

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
