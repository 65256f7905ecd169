name: gpufleet

# Never pull_request_target: the first job runs what the pull request tells it to install.
on:
  pull_request:
  push:
    branches: [<%= branch | replace("+", "\\+") | yaml %>]

permissions:
  contents: read

concurrency:
  group: gpufleet-<%= prefix %>${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
<% if prefix %>
        working-directory: <%= prefix | yaml %>
<% endif %>
    env:
      # A pull request is checked out merged into its target. A push checks every cluster.
      BASE: ${{ github.event_name == 'pull_request' && 'HEAD^1' || '' }}
    outputs:
      plan: ${{ steps.upload.outputs.artifact-id }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: <%= (prefix ~ requirements) | yaml %>
      # kustomize, kubeconform and the CRDs.
      - uses: actions/cache@v5
        id: downloads
        with:
          path: |
            ~/go/bin
            ~/.cache/gpufleet
          key: gpufleet-${{ runner.arch }}-<%= tools_key %>-${{ hashFiles('<%= prefix %><%= requirements %>') }}
      - uses: actions/setup-go@v6
        if: steps.downloads.outputs.cache-hit != 'true'
        with:
          go-version: stable
          cache: false
      - name: Install gpufleet
        id: install
        run: |
          if ! grep -q '^[^#[:space:]]' <%= requirements %>; then
            echo "::error::<%= unnamed %>"
            exit 1
          fi
          python -m pip install --requirement <%= requirements %>
      - name: Install kustomize and kubeconform
        run: |
          retry() { "$@" || { sleep 10 && "$@"; } || { sleep 30 && "$@"; }; }
<% for name, module in tools.items() %>
          [ -x ~/go/bin/<%= name %> ] || retry go install <%= module %>
<% endfor %>
          echo ~/go/bin >>"$GITHUB_PATH"
      - name: Check the specs
        run: gpufleet check --format github ${BASE:+--base "$BASE"}
      - name: Check that overlays/ is rendered
        run: gpufleet render --check ${BASE:+--base "$BASE"}
      - name: Validate overlays/
        run: gpufleet validate ${BASE:+--base "$BASE"}
      - name: Plan
        id: plan
        # Also after a failure, so that no earlier plan stays on the pull request.
        if: ${{ !cancelled() && github.event_name == 'pull_request' && steps.install.outcome == 'success' }}
        run: |
          plan=$RUNNER_TEMP/plan.md
          status=0
          # To stop a merge that reboots nodes, add: --fail-on reboot
          gpufleet plan --base "$BASE" --format markdown >"$plan" || status=$?
          [ -s "$plan" ] || echo "There is no plan for this commit: see the failed check." >"$plan"
          cat "$plan" >>"$GITHUB_STEP_SUMMARY"
          exit "$status"
      - uses: actions/upload-artifact@v6
        id: upload
        if: ${{ !cancelled() && steps.plan.outcome != 'skipped' }}
        with:
          name: plan
          path: ${{ runner.temp }}/plan.md
          overwrite: true

  # The only job that may write, so it runs nothing of the repository's. A fork's token cannot
  # write at all: its plan is in the summary of the job above.
  comment:
    needs: check
    if: ${{ !cancelled() && needs.check.outputs.plan && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: plan
      - name: Show the plan on the pull request
        env:
          TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        shell: python
        run: |
          import itertools, json, os, pathlib, urllib.request

          def call(method, path, data=None):
              request = urllib.request.Request(
                  f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/{path}",
                  data and json.dumps(data).encode(),
                  {"Authorization": f"Bearer {os.environ['TOKEN']}", "Content-Type": "application/json"},
                  method=method,
              )
              with urllib.request.urlopen(request, timeout=60) as response:
                  return json.load(response)

          marker = "<!-- gpufleet plan of <%= prefix %>clusters -->\n"
          body = {"body": marker + pathlib.Path("plan.md").read_text("utf-8")}
          comments = f"issues/{os.environ['NUMBER']}/comments"
          pages = (call("GET", f"{comments}?per_page=100&page={n}") for n in itertools.count(1))
          for comment in itertools.chain.from_iterable(itertools.takewhile(bool, pages)):
              if comment["body"].startswith(marker) and comment["user"]["type"] == "Bot":
                  call("PATCH", f"issues/comments/{comment['id']}", body)
                  break
          else:
              call("POST", comments, body)
