# Each target sets up its environment first if it needs to. docs/install.md describes the variables.
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
WORKERS ?= 2

# Each worker gets a stretch of neighbouring tests, so few fixtures are built twice, and takes over from a slower one.
PYTEST := -m pytest --numprocesses $(WORKERS) --dist worksteal

.PHONY: install test lint demo pins

install: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py constraints.txt scripts/install.sh
	PYTHON="$(PYTHON)" TORCH="$(TORCH)" bash scripts/install.sh "$(VENV)"
	touch "$@"

# Without bytecode, which many images turn off, each command that a test starts would compile the package again.
test: $(INSTALLED)
	PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(INSTALLED)
	$(BIN)/fairseq-indic demo --out demo-output --force

# Records the versions now in .venv, so it must not install the old ones first.
pins:
	$(BIN)/python scripts/pin_versions.py
