"""Reads from a live cluster with the real kubectl. Nothing here changes a cluster."""

import json
from pathlib import Path
from typing import Any

from gpufleet.findings import GpufleetError, UsageError
from gpufleet.tools import process

# Not `--request-timeout`: with that flag, kubectl in a pod ignores the pod's service account
# (kubernetes/kubernetes#93474).
_SECONDS = 120


def _kubectl(context: str | None, kubeconfig: Path | None) -> list[str]:
    options = {"context": context, "kubeconfig": kubeconfig}
    return ["kubectl", *(f"--{name}={value}" for name, value in options.items() if value)]


def current_context(kubeconfig: Path | None) -> str:
    """Empty where there is no kubeconfig, as in a pod."""
    return process.run([*_kubectl(None, kubeconfig), "config", "current-context"]).stdout.strip()


def nodes(context: str | None, kubeconfig: Path | None) -> list[dict[str, Any]]:
    """Raises a `UsageError` if the cluster cannot be asked, which is not the same as drift."""
    command = [*_kubectl(context, kubeconfig), "get", "nodes", "--output=json"]
    try:
        done = process.run(command, timeout=_SECONDS)
    except GpufleetError as error:
        raise UsageError(error.message, f"{error.fix} Or give a dump with --nodes.") from None
    if done.returncode != 0:
        # The lines before the last are client-go's log of each attempt.
        lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        reason = lines[-1].removeprefix("error: ")
        raise UsageError(f"kubectl cannot list the nodes: {reason}", _fix(reason))
    try:
        return list(json.loads(done.stdout)["items"])
    except (ValueError, KeyError, TypeError):
        fix = "See what `kubectl get nodes -o json` prints: a wrapper may add to it."
        raise UsageError("kubectl did not print a list of nodes", fix) from None


def _fix(reason: str) -> str:
    if "Forbidden" in reason:
        return "Use an account that may list nodes, or give a dump with --nodes."
    if "logged in" in reason or "Unauthorized" in reason:
        return "Log in to the cluster again."
    return "Choose a cluster that answers with --context or --kubeconfig, or use --nodes."
