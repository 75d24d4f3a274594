PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install train test lint docs bench

install: $(INSTALLED)

$(INSTALLED): setup.cfg constraints.txt
	$(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null \
		|| $(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --only-binary :all: --constraint constraints.txt --editable ".[dev]"
	touch $@

train: install
	$(BIN)/python -m zoo.train --agent ves_me

test: install
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The pages are gathered as they lie in the repository, so that their links work in both places.
docs: install
	rm -rf build/manual && mkdir -p build/manual
	cp -R README.md CHANGELOG.md docs build/manual
	$(BIN)/zensical build --clean --strict

# vepm does not need JAX, so the peers that do get an environment of their own.
.venv-peers/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv --clear .venv-peers
	.venv-peers/bin/python -m pip install --quiet --only-binary :all: --requirement $<
	touch $@

# A file that starts with _ is imported, and one that ends in _peers.py runs in .venv-peers.
BENCHMARKS := $(sort $(filter-out benchmarks/_% %_peers.py,$(wildcard benchmarks/*.py)))

bench: export OMP_NUM_THREADS = 1
bench: install .venv-peers/.installed
	@for script in $(BENCHMARKS); do printf '\n## %s\n' $$script; $(BIN)/python $$script || exit; done
