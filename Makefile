PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint docs site space hub

demo: .venv/.demo
	$(BIN)/scoreprior demo

test: .venv/.test
	$(BIN)/pytest

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.docs
	$(BIN)/mkdocs build --strict

site: .venv/.docs
	$(BIN)/mkdocs serve --open

space hub: .venv/.demo
	$(BIN)/python scripts/stage.py $@ build/$@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.PRECIOUS: .venv/.%
.venv/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".[$*]"
	touch $@
