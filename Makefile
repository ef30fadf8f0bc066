PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

# The tests start trainmon hundreds of times, and each would compile it anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test system-packages lint pictures bench week accuracy advice whole-run inside recording-cost nodes-cost screen-cost test-gpu gpu-wheels test-cluster

# With TORCH=no, it downloads no torch, and shows a recording if there is none.
demo:
	@PYTHON='$(PYTHON)' TORCH='$(TORCH)' assets/demo.sh

quick: $(INSTALLED)
	$(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal -m 'not live'

# Live tests mostly wait, so three of them fit on two cores.
test: system-packages lint quick
	$(BIN)/pytest -n 3 --dist worksteal -m 'live and not alone'
	$(BIN)/pytest -m alone

system-packages:
	@.ci/system-packages

# It needs root, for the network namespaces of its Slurm nodes.
test-cluster: $(INSTALLED)
	@.ci/system-packages cluster
	$(BIN)/pytest tests/cluster

# PYTHON must have a CUDA build of torch. For a host without a network, run gpu-wheels first.
test-gpu:
	$(PYTHON) -m benchmarks.gpu_check --out '$(or $(OUT),.)' $(if $(REHEARSE),--rehearse) $(PARTS)

gpu-wheels:
	$(PYTHON) -m benchmarks.gpu_check.wheels $(or $(MACHINE),x86_64)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

pictures: $(INSTALLED)
	$(BIN)/python assets/regenerate.py

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.cost

week: $(INSTALLED)
	$(BIN)/python -m benchmarks.week

recording-cost: $(INSTALLED)
	$(BIN)/python -m benchmarks.recording

screen-cost: $(INSTALLED)
	$(BIN)/python -m benchmarks.screen

nodes-cost: $(INSTALLED)
	$(BIN)/python -m benchmarks.many_nodes

advice: $(INSTALLED)
	$(BIN)/python -m benchmarks.accuracy environments
	$(BIN)/python -m benchmarks.advice
	$(BIN)/python -m benchmarks.frameworks

whole-run: $(INSTALLED)
	$(BIN)/python -m benchmarks.accuracy environments
	$(BIN)/python -m benchmarks.past
	$(BIN)/python -m benchmarks.deaths

inside: $(INSTALLED)
	$(BIN)/python -m benchmarks.inside

accuracy: $(INSTALLED)
	$(BIN)/python -m benchmarks.accuracy environments
	$(BIN)/python -m benchmarks.accuracy capture
	$(BIN)/python -m benchmarks.accuracy capture-without-stacks
	$(BIN)/python -m benchmarks.accuracy score
	$(BIN)/python -m benchmarks.accuracy.cards capture
	$(BIN)/python -m benchmarks.accuracy.cards score
ifdef TRAINMON_PUBLIC
	$(BIN)/python -m benchmarks.accuracy.public measure --missing
	$(BIN)/python -m benchmarks.accuracy.public capture
	$(BIN)/python -m benchmarks.accuracy.public follow --missing
endif
	$(BIN)/python -m benchmarks.accuracy.public score

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
