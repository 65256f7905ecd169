"""Runs other programs."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpufleet.findings import GpufleetError, UsageError

_HOW_TO_GET = {
    "git": "Install it with your system's package manager.",
    "kubeconform": "Install a release from https://github.com/yannh/kubeconform, or run "
    "`go install github.com/yannh/kubeconform/cmd/kubeconform@v0.7.0`, and put it on PATH.",
    "kubectl": "Install it as https://kubernetes.io/docs/tasks/tools/ describes.",
    "kustomize": "Install a release from https://github.com/kubernetes-sigs/kustomize, "
    "or kubectl, which has it built in, and put it on PATH.",
}
# A Go program that ends soon spends much of its time collecting garbage.
SHORT_GO_RUN = {"GOGC": "800"}


def require(name: str) -> str:
    """The path of a program, or a `UsageError` that says how to get it."""
    if found := shutil.which(name):
        return os.path.abspath(found)
    fix = _HOW_TO_GET.get(name, "Install it and put it on PATH.")
    raise UsageError(f"{name} is not installed", fix)


def run(
    command: Sequence[str | Path],
    *,
    stdin: str = "",
    cwd: Path | None = None,
    timeout: float = 600,
    env: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    """Runs a program to its end, without a shell. The caller judges its exit status.

    `env` has defaults, which the user's own variables beat.
    """
    name, *arguments = map(str, command)
    try:
        return subprocess.run(
            [require(name), *arguments],
            input=stdin,
            cwd=cwd,
            env=env and {**env, **os.environ},
            timeout=timeout,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except subprocess.TimeoutExpired:
        fix = f"Run `{' '.join([name, *arguments])}` yourself to see what it waits for."
        raise GpufleetError(f"{name} did not finish in {timeout:g} s", fix) from None
