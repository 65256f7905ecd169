# The copy that `make install` made, or else the one on PATH.
GPUFLEET ?= $(firstword $(wildcard .gpufleet-venv/bin/gpufleet) gpufleet)
PYTHON ?= python3
# What `make plan` compares with.
BASE ?= origin/<%= branch %>

.PHONY: render check validate plan install

# Check clusters/, and write overlays/. Commit both.
render:
	$(GPUFLEET) render

# Fail on an error, or if overlays/ is stale.
check:
	$(GPUFLEET) render --check

# Needs kustomize and kubeconform.
validate:
	$(GPUFLEET) validate

# Say what the change will do to each cluster.
plan:
	$(GPUFLEET) plan --base '$(BASE)'

# Install the same gpufleet as the pipeline, into .gpufleet-venv/.
install:
	@grep -q '^[^#[:space:]]' <%= requirements %> || { echo "<%= unnamed %>"; exit 1; }
	$(PYTHON) -m venv --clear .gpufleet-venv
	@echo '*' >.gpufleet-venv/.gitignore
	.gpufleet-venv/bin/pip install --requirement <%= requirements %>
