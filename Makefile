PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo test lint verify docs lock

demo: $(READY)
	$(BIN)/clues-eval run auto --model distilbert/distilroberta-base --suite starter \
		--shots 10 --splits 1 --out runs/demo-auto

# The test models are tiny, so two processes of one thread each beat one process of two.
test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

verify: $(READY)
	$(BIN)/clues-eval verify --suite all

# Builds the manual into site/. A dead link or a page that is missing from the navigation is an error.
docs: $(READY)
	$(BIN)/mkdocs build --strict

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_FLAGS) --constraint requirements.lock --editable ".[dev]"
	touch $@

# Pins whatever .venv holds now. A local build's suffix, such as +cpu, is not on PyPI.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > requirements.lock
