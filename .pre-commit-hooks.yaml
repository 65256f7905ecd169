# Each always runs: a spec can extend or carry any file, and deleting one matters too.
- id: gpufleet-check
  name: gpufleet check
  description: Check the specs in clusters/ against the schema and the rules.
  entry: gpufleet check
  language: python
  pass_filenames: false
  always_run: true
- id: gpufleet-render
  name: gpufleet render
  description: Check the specs, and bring overlays/ up to date.
  entry: gpufleet render
  language: python
  pass_filenames: false
  always_run: true
- id: gpufleet-render-check
  name: gpufleet render --check
  description: Check the specs, and fail if overlays/ is stale. Writes nothing.
  entry: gpufleet render --check
  language: python
  pass_filenames: false
  always_run: true
