"""Builds the real controllers into `.tools/lab`. `make test-controllers` calls this.

Each folder under `go/` is a Go module that pins programs which can share their libraries.
"""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.install import TOOLS, go_program, install_conda

LAB = TOOLS / "lab"
MODULES = Path(__file__).parent / "go"
# Go names a program after the last part of its package.
PROGRAMS = {
    "operators": {
        "gpu-operator": "github.com/NVIDIA/gpu-operator/cmd/gpu-operator",
        "nfd-master": "sigs.k8s.io/node-feature-discovery/cmd/nfd-master",
        "mpi-operator": "github.com/kubeflow/mpi-operator/cmd/mpi-operator",
        "nvidia-device-plugin": "github.com/NVIDIA/k8s-device-plugin/cmd/nvidia-device-plugin",
        "gpu-feature-discovery": "github.com/NVIDIA/k8s-device-plugin/cmd/gpu-feature-discovery",
        "source-controller": "github.com/fluxcd/source-controller",
        "kustomize-controller": "github.com/fluxcd/kustomize-controller",
        "helm-controller": "github.com/fluxcd/helm-controller",
        "karpenter": "sigs.k8s.io/karpenter/kwok",
        "kueue": "sigs.k8s.io/kueue/cmd/kueue",
    },
    "argocd": {"argocd": "github.com/argoproj/argo-cd/v3/cmd"},
    "sriov": {
        "sriov-operator": "github.com/k8snetworkplumbingwg/sriov-network-operator",
        "sriov-webhook": "github.com/k8snetworkplumbingwg/sriov-network-operator/cmd/webhook",
    },
}
# Argo CD 3.2 calls Helm with a flag that Helm 4 has dropped.
PACKAGES = {"kubernetes-helm 3.19.*": "helm", "redis-server": "redis-server"}
# Without optimisation a program compiles in half the time. Argo CD then runs too slowly.
_QUICK, _OPTIMISED = "-gcflags=all=-N -l -dwarf=false", "-gcflags=all=-dwarf=false"


def lab_program(name):
    """The path of a program that only the lab needs, as a string."""
    return str(_installed(LAB / "bin" / name))


def module_folder(module):
    """The source of a Go module, which holds its program's charts, CRDs and assets."""
    for listing in (_installed(LAB / f"{name}.json") for name in PROGRAMS):
        if folder := json.loads(listing.read_text())["folders"].get(module):
            return _installed(Path(folder))
    raise LookupError(f"no program of the lab is built with {module}")


def _installed(path):
    if not path.exists():
        pytest.skip(f"{path} is missing: run `make test-controllers`")
    return path


def _is_current(listing, wanted, programs):
    if not listing.exists():
        return False
    recorded = json.loads(listing.read_text())
    paths = [*(LAB / "bin" / name for name in programs), *map(Path, recorded["folders"].values())]
    return recorded["wanted"] == wanted and all(path.exists() for path in paths)


def _go(module, *arguments):
    # The device plugin loads NVML through cgo.
    environment = {**os.environ, "CGO_ENABLED": "1", "GOWORK": "off"}
    command = [go_program(), *arguments]
    done = subprocess.run(command, cwd=MODULES / module, env=environment, stdout=subprocess.PIPE)
    if done.returncode:
        raise SystemExit(f"`go {arguments[0]}` failed in tests/lab/go/{module}")
    return done.stdout.decode()


def build_module(module, programs):
    pins = b"".join((MODULES / module / file).read_bytes() for file in ("go.mod", "go.sum"))
    wanted = hashlib.sha256(pins + repr(programs).encode()).hexdigest()
    listing = LAB / f"{module}.json"
    if _is_current(listing, wanted, programs):
        return
    everything = [name for each in PROGRAMS.values() for name in each]
    for name, package in programs.items():
        print(f"[{everything.index(name) + 1}/{len(everything)}] Building {name}", flush=True)
        start = time.monotonic()
        flags = [_OPTIMISED if module == "argocd" else _QUICK, "-ldflags=-s -w"]
        _go(module, "build", *flags, "-o", LAB / "bin" / name, package)
        print(f"      took {time.monotonic() - start:.0f} s", flush=True)
    template = "{{with .Module}}{{.Path}} {{.Dir}}{{end}}"
    used = _go(module, "list", "-deps", "-f", template, *programs.values())
    folders = dict(line.split(" ", 1) for line in used.splitlines() if line)
    listing.write_text(json.dumps({"wanted": wanted, "folders": folders}))


def install_packages():
    listing = LAB / "conda.json"
    if _is_current(listing, list(PACKAGES), PACKAGES.values()):
        return
    print(f"Installing {', '.join(PACKAGES.values())} into .tools/lab", flush=True)
    install_conda(list(PACKAGES), LAB / "conda")
    for name in PACKAGES.values():
        (LAB / "bin" / name).unlink(missing_ok=True)
        (LAB / "bin" / name).symlink_to(Path("..", "conda", "bin", name))
    listing.write_text(json.dumps({"wanted": list(PACKAGES), "folders": {}}))


def main():
    if not shutil.which("cc"):
        raise SystemExit("The lab needs a C compiler: install gcc")
    (LAB / "bin").mkdir(parents=True, exist_ok=True)
    with open(LAB / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        install_packages()
        for module, programs in PROGRAMS.items():
            build_module(module, programs)


if __name__ == "__main__":
    main()
