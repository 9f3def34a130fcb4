# Every target sets up .venv by itself. It needs only Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test napari oldest lint docs platforms bench clean

demo: .venv/has-base
	$(BIN)/pixclust segment examples/photo.jpg -o demo/ --overwrite

test: .venv/has-test
	$(BIN)/python -m pytest $(ARGS)

# The plugin's tests, in napari and on an installed wheel. They need a display, or `xvfb-run -a make napari`.
# napari has an environment of its own, since it would slow down the start of every other run of pytest.
napari: .venv/has-lint
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv/napari
	$(BIN)/uv pip install --quiet --python .venv/napari --reinstall-package pixclust ".[napari,zarr]" hypothesis pytest
	.venv/napari/bin/python -m pytest tests/napari_plugin $(ARGS)

# The tests again, with the lowest version of each dependency that pyproject.toml allows.
oldest: .venv/has-lint
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install --quiet --python .venv/oldest --resolution lowest-direct --editable ".[all]"
	$(BIN)/uv pip install --quiet --python .venv/oldest --editable ".[test]"
	.venv/oldest/bin/python -m pytest $(ARGS)

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python tools/check_layout.py

docs: .venv/has-docs
	$(BIN)/mkdocs build --quiet

# The commands and the kernels' tests on ARM (qemu) and Windows (Wine). See tools/platforms/__main__.py.
platforms: .venv/has-test
	$(BIN)/python -m tools.platforms $(ARGS)

ifneq ($(filter bench,$(MAKECMDGOALS)),)
ifndef DATA
$(error Say where the images are: make bench DATA=folder [ONLY=area]. See benchmarks/README.md)
endif
endif

bench: .venv/has-bench
	$(BIN)/python -m benchmarks "$(patsubst ~/%,$(HOME)/%,$(DATA))" $(ONLY) $(ARGS)

clean:
	rm -rf .venv .platforms demo dist site

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "pixclust needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# The package, with the extra that the name ends in.
.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".$(if $(filter-out base,$*),[$*])"
	@touch $@
