CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo quick test lint benchmark

install: .venv/.installed

demo: install
	$(BIN)/tepi demo

quick: install
	$(BIN)/pytest --numprocesses 2 -m "not slow"

test: install .venv/peers/torchcor
	$(BIN)/pytest --numprocesses 3 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: install .venv/peers/fimpy
	set -e; for script in benchmarks/speed_*.py; do $(BIN)/python $$script; done

# Its reader checks the openCARP export. The rest of that simulator, and so PyTorch, is not needed.
.venv/peers/torchcor: | install
	$(BIN)/python -m pip install --quiet --no-deps --target .venv/peers torchcor==1.0.6

# This one is AGPL, and only a benchmark imports it.
.venv/peers/fimpy: | install
	$(BIN)/python -m pip install --quiet --no-deps --target .venv/peers fim-python==1.2.2

.venv/.created: envs/cpu.yaml
	rm -rf .venv
ifeq ($(CONDA),)
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement envs/pip.txt
else
	"$(CONDA)" env create --yes --quiet --prefix ./.venv --file envs/cpu.yaml
endif
	touch $@

.venv/.installed: .venv/.created pyproject.toml
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
