"""Installs the real programs that the tests run into `.tools/bin`. `make tools` calls this."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

TOOLS = (Path(__file__).parents[2] / ".tools").resolve()
BIN = TOOLS / "bin"

# conda-forge packages, with the programs that each brings.
PACKAGES = {
    "actionlint": ["actionlint"],
    "etcd": ["etcd"],
    "flux": ["flux"],
    "kubernetes-client 1.34.*": ["kubectl"],
    "kubernetes-helm": ["helm"],
    "kubernetes-server 1.34.*": ["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
    "kustomize 5.8.*": ["kustomize"],
    "shellcheck": ["shellcheck"],
}
# A folder of its own, since its Python and libraries run inside the tests' throwaway machines.
TRAINING = TOOLS / "training"
TRAINING_PACKAGES = ["python 3.12.*", "pytorch-cpu", "openmpi 4.*", "mpi4py"]
KUBECONFORM = "github.com/yannh/kubeconform/cmd/kubeconform@v0.7.0"
# Its Python files, to check our flags against. Nothing of it is run.
VLLM_VERSION = "0.35.0"
VLLM_SOURCE = TOOLS / f"vllm-{VLLM_VERSION}.zip"
PROGRAMS = [*(name for names in PACKAGES.values() for name in names), "kubeconform", "torchrun"]


def install_conda(specs, prefix):
    import rattler

    async def solve_and_install():
        virtual = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=virtual)
        await rattler.install(records, prefix, show_progress=False)

    asyncio.run(solve_and_install())


def install_packages():
    install_conda(list(PACKAGES), TOOLS / "conda")
    # Only the programs asked for go on PATH, not those of their dependencies.
    for names in PACKAGES.values():
        for name in names:
            (BIN / name).unlink(missing_ok=True)
            (BIN / name).symlink_to(Path("..", "conda", "bin", name))


def install_training():
    install_conda(TRAINING_PACKAGES, TRAINING)
    # The tests mount it read-only, where each start would compile PyTorch's modules again.
    subprocess.run([TRAINING / "bin/python", "-Ic", "import torch.distributed.run"], check=True)
    (BIN / "torchrun").unlink(missing_ok=True)
    (BIN / "torchrun").symlink_to(Path("..", "training", "bin", "torchrun"))


def go_program():
    """The machine's Go, or else one that is installed into `.tools/go`."""
    own = TOOLS / "go" / "bin" / "go"
    if not shutil.which("go") and not own.exists():
        install_conda(["go-nocgo"], TOOLS / "go")
    return shutil.which("go") or own


def install_kubeconform():
    environment = {**os.environ, "GOBIN": str(BIN), "CGO_ENABLED": "0"}
    subprocess.run([go_program(), "install", KUBECONFORM], env=environment, check=True)


def install_vllm_source():
    print("Fetching vLLM's source into .tools", flush=True)
    with tempfile.TemporaryDirectory(dir=TOOLS) as folder:
        options = [
            "--quiet",
            "--no-deps",
            "--no-cache-dir",
            "--only-binary=:all:",
            "--dest",
            folder,
        ]
        options += [
            "--python-version=3.12",
            *(f"--platform=manylinux_2_{n}_x86_64" for n in range(17, 40)),
        ]
        pip = [sys.executable, "-m", "pip", "download", *options, f"vllm=={VLLM_VERSION}"]
        subprocess.run(pip, check=True)
        (wheel,), staged = Path(folder).glob("*.whl"), Path(folder, "source")
        with zipfile.ZipFile(wheel) as whole, zipfile.ZipFile(staged, "w") as source:
            for name in (name for name in whole.namelist() if name.endswith(".py")):
                source.writestr(name, whole.read(name))
        staged.rename(VLLM_SOURCE)


def ensure(name, wanted, programs, install):
    """Installs unless the same list was installed before and its programs are still there."""
    stamp = TOOLS / f"{name}.stamp"
    present = all((BIN / program).exists() for program in programs)
    if present and stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing {', '.join(programs)} into .tools/bin", flush=True)
    install()
    stamp.write_text(wanted)


def main():
    BIN.mkdir(parents=True, exist_ok=True)
    with open(TOOLS / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        ensure("conda", "\n".join(PACKAGES), PROGRAMS[:-2], install_packages)
        ensure("training", "\n".join(TRAINING_PACKAGES), ["torchrun"], install_training)
        ensure("kubeconform", KUBECONFORM, ["kubeconform"], install_kubeconform)
        if not VLLM_SOURCE.exists():
            install_vllm_source()


if __name__ == "__main__":
    main()
