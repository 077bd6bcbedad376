# Every target sets up what it needs in .venv, given Python 3.11 or later and a C compiler.
PYTHON ?= python3
BIN := .venv/bin
SOURCES := pyproject.toml CMakeLists.txt $(shell find src -type f -not -name '*.pyc' -not -name '*.so')
C_SOURCES := $(shell find src/_core -name '*.[ch]')
# Where these are set they hold OpenBLAS to an old kernel, which would flatter gda.
BEST_BLAS := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE

.PHONY: demo test test-long lint docs bench
.PHONY: sanitize sanitize-threads wheel check-wheel check-compilers check-aarch64 check-release

demo: .venv/demo
	$(BEST_BLAS) $(BIN)/python examples/demo.py
	@mkdir -p build/demo && cd build/demo && PATH="$(CURDIR)/$(BIN):$$PATH" sh ../../examples/command.sh

test: .venv/test
	$(BIN)/pytest --numprocesses=2

test-long: .venv/test
	GDA_LONG_TESTS=1 $(BIN)/pytest

lint: .venv/test .venv/lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	PATH="$(BIN):$$PATH" cython-lint src/_core/bindings/*
	$(BIN)/clang-format --dry-run --Werror $(C_SOURCES)

docs: .venv/docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

bench: .venv/test .venv/bench
	$(BEST_BLAS) $(BIN)/pytest bench

sanitize: .venv/release
	.ci/sanitize address

sanitize-threads: .venv/release
	.ci/sanitize thread

wheel: .venv/release
	.ci/wheel build install

check-wheel: wheel
	.ci/wheel 3.11 3.12 3.13 oldest git no-avx

COMPILERS ?= gcc clang
check-compilers: .venv/release
	.ci/compilers $(COMPILERS)

check-aarch64: .venv/release
	.ci/aarch64

check-release: test-long sanitize sanitize-threads check-wheel check-compilers check-aarch64

.venv/ready:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	touch $@

# CI passes WERROR=ON.
WERROR ?= OFF
INSTALL := $(BIN)/pip install --quiet -C cmake.define.GDA_WERROR=$(WERROR)

.venv/demo: .venv/ready $(SOURCES)
	$(INSTALL) ".[cli]"
	touch $@

.venv/test: .venv/ready $(SOURCES)
	$(INSTALL) ".[all]" --group test
	touch $@

.venv/lint .venv/docs .venv/bench: .venv/ready pyproject.toml
	$(BIN)/pip install --quiet --group $(@F)
	touch $@

.venv/release: .venv/test
	$(BIN)/pip install --quiet --group release
	touch $@
