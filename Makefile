PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet
# Files run in their own order: xdist would sort them by number of tests, which leaves the slow ones for last.
TEST := -q -n 2 --dist loadfile --no-loadscope-reorder
# s3fs works only with the fsspec of its own date, which is not the lowest.
LOWEST_TESTS := --ignore tests/tables/test_buckets.py \
	tests/tables tests/export tests/python tests/features tests/model/test_predict.py \
	tests/learners/boosted/test_boosted.py tests/test_spec.py tests/test_docs.py

# uv leaves compiling to the first import, which every process would repeat if it could not keep the result.
unexport PYTHONDONTWRITEBYTECODE
# Idle OpenMP threads would spin, on the core that the other test process needs.
test test-slow test-all test-lowest: export OMP_WAIT_POLICY := passive

.PHONY: demo test test-slow test-all test-lowest lint

demo: .venv/installed
	$(BIN)/hedgerow demo

test: .venv/ready
	$(BIN)/pytest $(TEST) -m "not slow"

test-slow: .venv/ready
	$(BIN)/pytest $(TEST) -m slow

# Quicker than the two in turn, since they then share their imports, servers and runs.
test-all: .venv/ready
	$(BIN)/pytest $(TEST)

# Each dependency at exactly its lower bound. The tests are those that lean on them, and one whole run.
test-lowest: $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(INSTALL) --python .venv/lowest --constraint constraints.txt --editable ".[dev]"
	@# Most libraries are the same files as in .venv, so their bytecode serves here too.
	cd .venv && find lib -name '*.pyc' ! -path '*/pip/*' | tar -cf - -T - | tar -xf - -C lowest
	$(BIN)/uv pip compile --quiet --python .venv/lowest --resolution lowest-direct --no-deps pyproject.toml \
		--extra dask --extra mlflow --extra onnx --extra s3 --output-file .venv/lowest/bounds.txt
	$(INSTALL) --python .venv/lowest --requirement .venv/lowest/bounds.txt
	NUMBA_CACHE_DIR=.venv/lowest/numba .venv/lowest/bin/pytest $(TEST) -m "not slow" $(LOWEST_TESTS)

lint: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# uv installs in a tenth of pip's time. Behind a package mirror, set UV_DEFAULT_INDEX.
$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --python .venv --constraint constraints.txt --editable .
	touch $@

.venv/ready: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --python .venv --constraint constraints.txt --editable ".[dev]"
	touch $@ .venv/installed
