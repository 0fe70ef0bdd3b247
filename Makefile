# Needs Python 3.11+ and make, and for `test` npm and Chromium. The rest is installed in here.
PYTHON ?= python3
UV := .tools/uv/bin/uv
RUN := $(UV) run --quiet --locked --all-extras
SYNAPSE := .tools/synapse/bin/synapse_homeserver
AXE := .tools/axe/node_modules/axe-core/axe.min.js
MATRIX_CLIENT := .tools/matrix-client/node_modules/@matrix-org/matrix-sdk-crypto-wasm/package.json

# Tests start many processes, and each would compile every library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test lint bench messages

demo: $(UV)
	@$(UV) run --quiet --locked --no-dev moji-relay demo

quick: $(UV)
	$(RUN) pytest -n 2 --dist worksteal --quick -m "not integration" $(ARGS)

test: $(UV) $(SYNAPSE) $(MATRIX_CLIENT) $(AXE)
	$(RUN) pytest -n 4 --dist worksteal $(ARGS)

lint: $(UV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) lint-imports --no-cache
	$(RUN) mypy
	$(RUN) mypy --platform win32

messages: $(UV)
	$(RUN) python -m tests.catalogue

bench: $(UV) $(SYNAPSE) $(MATRIX_CLIENT)
	$(RUN) --group bench python -m bench $(ARGS)

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet --disable-pip-version-check 'uv>=0.13,<0.14'

# The tests' homeserver has an environment of its own, so its pins never bind ours.
$(SYNAPSE): | $(UV)
	$(UV) venv --quiet --clear --python .tools/uv/bin/python .tools/synapse
	$(UV) pip install --quiet --python .tools/synapse matrix-synapse==1.163.2

# Element's crypto engine reads our encrypted rooms in the tests. It needs Node.js 18+ and npm.
$(MATRIX_CLIENT):
	npm install --silent --ignore-scripts --no-audit --no-fund --prefix .tools/matrix-client \
		@matrix-org/matrix-sdk-crypto-wasm@18.9.0

# It checks the page's accessibility in the tests.
$(AXE):
	npm install --silent --ignore-scripts --no-audit --no-fund --prefix .tools/axe axe-core@4.14.1
