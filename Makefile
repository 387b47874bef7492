PYTHON ?= python3
BIN := .venv/bin
# Modules are compiled as they are first used. The tests start hundreds of processes, which must not repeat that.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench release lock

demo: .venv/user
	@folder=runs/demo-$$(date +%Y%m%d-%H%M%S)-$$$$ && \
	$(BIN)/simlab train --output $$folder && echo && \
	$(BIN)/simlab verify-pack $$folder/skill-pack.zip && \
	printf '\nOpen %s/replay.html in a browser.\n' $$folder

test: .venv/developer
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/developer
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/developer
	$(BIN)/python -m benchmarks

release: .venv/developer
	$(BIN)/python scripts/release.py

# Needs uv. Pins stay as they are unless pyproject.toml rules them out.
lock:
	uv pip compile pyproject.toml $(LOCK_OPTIONS) -o requirements.lock.txt
	uv pip compile pyproject.toml $(LOCK_OPTIONS) --all-extras --group dev -c requirements.lock.txt -o requirements-dev.lock.txt
	@# Each build of torch pins the CUDA libraries that it needs, and a CPU build needs none.
	sed -i.old -E '/^(nvidia-|cuda-|triton)/d' requirements-dev.lock.txt && rm requirements-dev.lock.txt.old

LOCK_OPTIONS := --quiet --universal --python-version 3.11 --no-header --no-annotate

.venv/user: requirements.lock.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info[:2] <= (3, 13) else "simlab needs Python 3.11 to 3.13: try make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv
	@# The lock lists every dependency. Compiling all their modules before they are used would double the time.
	$(BIN)/python -m pip install --quiet --no-deps --no-compile -r requirements.lock.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	@touch $@

.venv/developer: .venv/user requirements-dev.lock.txt
	$(BIN)/python -m pip install --quiet -r requirements-dev.lock.txt
	@touch $@
