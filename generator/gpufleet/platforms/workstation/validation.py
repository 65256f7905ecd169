"""What `validate` checks of a workstation's files, beside scripts and units."""

from collections.abc import Iterator
from pathlib import Path

from gpufleet.platforms.host_validation import Check, Fault, Texts
from gpufleet.platforms.workstation import paths
from gpufleet.tools import process

# No program reads this without the machine's own devices.
ONLY_ON_THE_MACHINE = {paths.UDEV: "the udev rule: run `udevadm verify` on a machine"}


def _module_options(program: str, texts: Texts, scratch: Path) -> Iterator[Fault]:
    # It exits with 0 on a line that it cannot read. The empty --dirname spares the host's modules.
    path = scratch / "tree" / paths.MODPROBE
    done = process.run([program, "--dirname", scratch, "--config", path, "--showconfig"])
    for line in done.stderr.splitlines():
        if f"{path} " in line:
            yield Fault(paths.MODPROBE, line.partition(f"{path} ")[2])


def _groups(program: str, texts: Texts, scratch: Path) -> Iterator[Fault]:
    (scratch / "etc").mkdir()
    done = process.run([program, f"--root={scratch}", "-"], stdin=texts[paths.SYSUSERS])
    if done.returncode:
        yield Fault(paths.SYSUSERS, " ".join(done.stderr.split()))


CHECKS = (
    Check("module options", "modprobe", (paths.MODPROBE,), _module_options),
    Check("groups", "systemd-sysusers", (paths.SYSUSERS,), _groups),
)
