"""Reads from a live cluster with the real kubectl. Nothing here changes a cluster."""

import json
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any, NamedTuple

from gpufleet.findings import GpufleetError, UsageError
from gpufleet.tools import process

# Not `--request-timeout`: with that flag, kubectl in a pod ignores the pod's service account
# (kubernetes/kubernetes#93474).
_SECONDS = 120
_LOG_BYTES = 32 << 20


class Kubectl(NamedTuple):
    context: str | None
    kubeconfig: Path | None
    # Another way to the same answer, for error messages.
    alternative: str = ""

    def _run(self, *arguments: str) -> CompletedProcess[str]:
        options = {"context": self.context, "kubeconfig": self.kubeconfig}
        given = [f"--{name}={value}" for name, value in options.items() if value]
        try:
            return process.run(["kubectl", *given, *arguments], timeout=_SECONDS)
        except GpufleetError as error:
            raise UsageError(error.message, f"{error.fix} {self.alternative}".strip()) from None

    def source(self) -> str:
        """In words. There is no context without a kubeconfig, as in a pod."""
        context = self.context or self._run("config", "current-context").stdout.strip()
        return f"context {context}" if context else "kubectl"

    def items(self, resource: str, *options: str) -> list[dict[str, Any]]:
        """Raises a `UsageError` if the cluster cannot be asked, which is no fault of its nodes."""
        done = self._run("get", resource, *options, "--output=json")
        if done.returncode != 0:
            # The lines before the last are client-go's log of each attempt.
            lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
            reason = lines[-1].removeprefix("error: ")
            fix = f"{_fix(resource, reason)} {self.alternative}".strip()
            raise UsageError(f"kubectl cannot list the {resource}: {reason}", fix)
        try:
            return list(json.loads(done.stdout)["items"])
        except (ValueError, KeyError, TypeError):
            fix = f"See what `kubectl get {resource} -o json` prints: a wrapper may add to it."
            raise UsageError(f"kubectl did not print a list of {resource}", fix) from None

    def log(self, pod: dict[str, Any]) -> str | None:
        """Of all its containers. None if its node does not give it."""
        name, namespace = (pod["metadata"][key] for key in ("name", "namespace"))
        options = [f"--namespace={namespace}", "--all-containers", f"--limit-bytes={_LOG_BYTES}"]
        done = self._run("logs", *options, "--", name)
        if "Forbidden" in done.stderr and "pods/log" in done.stderr:
            raise UsageError(
                f"kubectl may not read the log of {name}", _fix("pods/log", "Forbidden")
            )
        return None if done.returncode else done.stdout


def _fix(resource: str, reason: str) -> str:
    if "Forbidden" in reason:
        return f"Use an account that may list {resource}."
    if "logged in" in reason or "Unauthorized" in reason:
        return "Log in to the cluster again."
    return "Choose a cluster that answers with --context or --kubeconfig."
