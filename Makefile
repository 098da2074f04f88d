PYTHON ?= python3
BIND ?= 127.0.0.1:8000
SECONDS ?= 180
PARSERS ?= response socket_io streamlit prompts pyrit inspect_log results burp garak promptfoo \
	har captured_curl powershell raw_http curl sse script redaction
BIN := .venv/bin
# More workers than a small machine has cores, because many tests wait on sockets and processes.
WORKERS ?= 4
PYTEST = $(BIN)/pytest -n $(WORKERS) --dist worksteal
FORMAT_CSS = $(BIN)/css-beautify --indent-size=2 --end-with-newline --space-around-combinator --disable-selector-separator-newline

ONLY_LOOPBACK = unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' sh

SCANNERS ?= garak pyrit promptfoo inspect superred
SCANNERS_HOME ?= $(HOME)/.cache/clippyops-scanners
# TORCH names a CPU build of PyTorch, to spare garak several GB of CUDA.
garak_PACKAGES = garak==0.17.1 $(TORCH)
pyrit_PACKAGES = pyrit==1.1.0
inspect_PACKAGES = inspect-ai==0.3.298 openai
superred_PACKAGES = superred==0.3.0 superred-target-chatbot==0.2.0

.PHONY: run test test-postgres test-apps lint format docs screenshots bench bench-scanners fuzz

run: .venv/installed
	$(BIN)/clippyops serve --demo --bind $(BIND)

test: .venv/installed-dev tests/node/node_modules
	$(PYTEST) $(ARGS)

test-postgres: .venv/installed-dev tests/node/node_modules
	$(BIN)/python -m tests.support.postgres $(PYTEST) --database-only $(ARGS)

# APPS names some of the folders in tests/apps/real. They run where only loopback exists, since several call home.
test-apps: .venv/installed-dev
	$(BIN)/python -m tests.apps.rig $(APPS)
	$(ONLY_LOOPBACK) $(BIN)/pytest tests/apps --real-apps $(APPS:%=--app %) $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djlint templates --check
	$(FORMAT_CSS) static/clippyops.css | diff static/clippyops.css -
	@LC_ALL=C.UTF-8 grep -rnE '.{121}' templates static; [ $$? = 1 ] || { echo "Keep lines to 120 characters."; exit 1; }
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: .venv/installed-dev
	$(BIN)/ruff format .
	$(FORMAT_CSS) --replace static/clippyops.css
	$(BIN)/djlint templates --reformat --quiet --warn

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

bench-scanners: .venv/installed-dev $(SCANNERS:%=$(SCANNERS_HOME)/%/installed)
	$(ONLY_LOOPBACK) $(BIN)/python -m benchmarks.scanners $(foreach it,$(SCANNERS),--$(it) $(SCANNERS_HOME)/$(it)) $(ARGS)

fuzz: .venv/installed-dev
	$(BIN)/pip install --quiet atheris
	for parser in $(PARSERS); do $(BIN)/python -m tests.fuzz $$parser -max_total_time=$(SECONDS) || exit; done

docs: .venv/installed
	$(BIN)/python -m probes.core.diagnosis.catalogue > docs/causes.md

screenshots: .venv/installed-dev
	$(BIN)/python -m benchmarks.screenshots

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml $(wildcard requirements*.txt)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch .venv/installed $@

$(SCANNERS_HOME)/promptfoo/installed:
	npm install --silent --ignore-scripts --no-audit --prefix $(@D) promptfoo@0.121.20
	touch $@

$(SCANNERS_HOME)/%/installed: | .venv/installed-dev
	$(BIN)/uv --quiet venv --allow-existing --python $(BIN)/python $(@D)
	$(BIN)/uv --quiet pip install --python $(@D) $($*_PACKAGES)
	touch $@

# Without npm, the tests that need these packages are skipped, and say so.
tests/node/node_modules: tests/node/package.json
	-cd tests/node && npm install --silent --no-package-lock --ignore-scripts && touch node_modules
