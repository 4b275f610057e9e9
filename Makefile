PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# uv installs in a few seconds. It does not read pip's settings, so for a mirror that pip knows:
#     make demo INSTALL=".venv/bin/pip install --quiet --no-compile"
INSTALL ?= $(BIN)/uv pip install --quiet --python $(BIN)/python
EXAMPLES := cubic law_schools diets coin bimodal

# The tests start many processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint bench clean

demo: $(VENV)/.has-core
	@for job in $(EXAMPLES); do \
	    printf '\n== %s\n' $$job; \
	    $(BIN)/compstat run examples/$$job.toml --scheduler local \
	        --store results/$$job.zarr --overwrite || exit 1; \
	done
	@printf '\n== cubic, in plain xarray\n'
	@$(BIN)/python examples/analyse_store.py results/cubic.zarr

test: $(VENV)/.has-test
	$(BIN)/pytest -n 2

test-slow: $(VENV)/.has-test
	$(BIN)/pytest -n 2 -m slow

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One suite alone: make bench ONLY=abc
bench: $(VENV)/.has-bench $(VENV)/particles/.ready $(VENV)/sbi/.ready
	PARTICLES_PYTHON="$(abspath $(VENV))/particles/bin/python" \
	SBI_PYTHON="$(abspath $(VENV))/sbi/bin/python" \
	    $(BIN)/python -m benchmarks $(ONLY)

# The peer of the filters pins an old NumPy.
$(VENV)/particles/.ready: | $(BIN)/uv
	$(PYTHON) -m venv $(VENV)/particles
	$(VENV)/particles/bin/pip install --quiet particles
	@touch $@

# The peer of neural inference brings PyTorch, which nothing else needs.
$(VENV)/sbi/.ready: | $(BIN)/uv
	$(PYTHON) -m venv $(VENV)/sbi
	$(VENV)/sbi/bin/pip install --quiet torch==2.13.0 sbi
	@touch $@

clean:
	rm -rf $(VENV) results

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(VENV)/.has-core: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable ".[$*]"
	@touch $@
