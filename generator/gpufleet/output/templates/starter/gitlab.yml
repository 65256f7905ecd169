.gpufleet:
  image: python:3.12
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GIT_DEPTH: "0"
    PIP_CACHE_DIR: $CI_PROJECT_DIR/.gpufleet-cache/pip
    GPUFLEET_CACHE: $CI_PROJECT_DIR/.gpufleet-cache/schemas
  cache:
    key: {files: [<%= (prefix ~ requirements) | yaml %>], prefix: $CI_JOB_NAME_SLUG}
    paths: [.gpufleet-cache]
  before_script:
<% if prefix %>
    - cd <%= prefix %>
<% endif %>
    - |
      if ! grep -q '^[^#[:space:]]' <%= requirements %>; then
        echo "<%= unnamed %>"
        exit 1
      fi
    - python -m pip install --requirement <%= requirements %>

gpufleet-tools:
  extends: .gpufleet
  stage: build
  image: golang:1
  cache:
    key: gpufleet-tools-<%= tools_key %>
    paths: [.gpufleet-tools]
  retry: 2
  before_script: []
  script:
    - export GOBIN="$CI_PROJECT_DIR/.gpufleet-tools" CGO_ENABLED=0
<% for name, module in tools.items() %>
    - test -x "$GOBIN/<%= name %>" || go install <%= module %>
<% endfor %>
  artifacts:
    paths: [.gpufleet-tools]
    expire_in: 1 day

gpufleet-check:
  extends: .gpufleet
  needs: [gpufleet-tools]
  script:
    - export PATH="$CI_PROJECT_DIR/.gpufleet-tools:$PATH"
    # Neither is set on the default branch, where every cluster is checked.
    - BASE=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-${CI_MERGE_REQUEST_DIFF_BASE_SHA:-}}
    - gpufleet render --check ${BASE:+--base "$BASE"}
    - gpufleet validate ${BASE:+--base "$BASE"}

gpufleet-plan:
  extends: .gpufleet
  needs: []
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    # The first is set where the checkout is the merge request, merged into its target.
    - BASE=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
    # To stop a merge that reboots nodes, add: --fail-on reboot
    - gpufleet plan --base "$BASE" --format markdown >"$CI_PROJECT_DIR/plan.md"
  after_script:
    # The merge request always links to the plan. For a comment too, set the masked variable
    # GPUFLEET_COMMENT_TOKEN to a project access token with the Reporter role and the api scope.
    - |
      if [ -s plan.md ] && [ -n "${GPUFLEET_COMMENT_TOKEN:-}" ]; then
        curl --fail --silent --show-error --output /dev/null \
          --header "PRIVATE-TOKEN: $GPUFLEET_COMMENT_TOKEN" --data-urlencode body@plan.md \
          "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      fi
  artifacts:
    when: always
    expose_as: gpufleet plan
    paths: [plan.md]
