PYTHON ?= python3
# For the tests, and for a machine with neither a torch nor a GPU.
TORCH ?= torch==2.13.0
DEV := .venv-dev/bin

.PHONY: doctor test lint benchmarks

doctor: .venv/installed
	@python="$$(.venv/bin/python tools/private_torch.py .venv-torch '$(TORCH)' '$(PYTHON)')" && \
	.venv/bin/gpu-doctor --allow-cpu --python "$$python" $(ARGS)

test: lint
	$(DEV)/pytest -n 2 $(ARGS)

lint: .venv-dev/installed
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy
	$(DEV)/lint-imports --no-logo

benchmarks: .venv-dev/installed
	$(DEV)/python benchmarks/node_speed.py
	$(DEV)/python benchmarks/timer_accuracy.py
	$(if $(TREE),$(DEV)/python benchmarks/audit_speed.py '$(TREE)')
	$(if $(VENV),$(DEV)/python benchmarks/image_speed.py '$(VENV)')

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable .
	touch $@

.venv-dev/installed: pyproject.toml
	$(PYTHON) -m venv .venv-dev
	$(DEV)/pip install --quiet --editable '.[dev]' '$(TORCH)' numpy
	touch $@
