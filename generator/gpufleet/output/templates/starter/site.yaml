# yaml-language-server: $schema=../<%= schema %>
# What every cluster shares. A file whose name starts with _ is not a cluster itself.
apiVersion: gpufleet/v1
platform: <%= platform %>
version: "<%= version %>"
# The versions of operators and images. Upgrading gpufleet never changes them; this line does.
stack: "<%= stack %>"

<% if repo %>
# Without `gitops`, each cluster's README lists the commands to apply it by hand.
<% else %>
# Until `gitops` is set, each cluster's README lists the commands to apply it by hand.
<% endif %>
<%= gitops %>
<% if engine == "flux" and repo and not repo.startswith("http") %>

# Over SSH, Flux needs a key. `flux bootstrap` keeps its own in the Secret flux-system.
patches:
  git-key:
    target: {kind: GitRepository, name: "gpufleet-*"}
    merge: {spec: {secretRef: {name: flux-system}}}
<% endif %>
