PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/installed-$(notdir $(PYTHON))

.PHONY: setup demo test lint docs lock

setup: $(INSTALLED)

# An environment of another Python release is replaced.
$(BIN)/$(notdir $(PYTHON)):
	$(PYTHON) -m venv --clear .venv

$(INSTALLED): pyproject.toml requirements.lock | $(BIN)/$(notdir $(PYTHON))
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[ray,serve]' --group dev
	touch $@

demo: setup
	$(BIN)/weasel run demo

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python scripts/write_cli_reference.py

# Pin the versions in .venv, without local labels such as +cpu and torch's CUDA packages, which depend on the machine.
lock:
	$(BIN)/pip freeze --exclude-editable --exclude xx_uner_demo | sed -E 's/\+.*//; /^(cuda-|nvidia-|triton=)/d' > requirements.lock
