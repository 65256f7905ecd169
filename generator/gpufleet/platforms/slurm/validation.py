"""What `validate` checks of Slurm's files, beside scripts and units."""

import re
from collections.abc import Iterator
from pathlib import Path

from gpufleet.platforms.host_validation import Check, Fault, Texts
from gpufleet.platforms.slurm import paths
from gpufleet.tools import process

# These would make scontrol read other files, or load code. A backslash could hide them.
_LOADS_MORE = re.compile(r"(?<![-\w=,.@])include\s|plugindir\s*\W?=", re.IGNORECASE)
# No program reads these without the machine's own devices.
ONLY_ON_THE_MACHINE = {
    paths.GRES: "gres.conf and cgroup.conf: run `slurmd -G` on a node",
    paths.MIG_CONFIG: "the mig-parted config: run `nvidia-mig-parted assert` on a node",
}


def _config(program: str, texts: Texts, scratch: Path) -> Iterator[Fault]:
    for file, text in texts.items():
        if "\\" in text or _LOADS_MORE.search(re.sub("#.*", "", text)):
            yield Fault(file, "holds a line that gpufleet does not write")
            continue
        config = scratch / "slurm.conf"
        config.write_text(f"ClusterName=none\nSlurmctldHost=localhost\n{text}")
        # Expanding a name makes scontrol parse the config, and contacts no daemon.
        done = process.run(["env", f"SLURM_CONF={config}", program, "show", "hostnames", "none"])
        if done.returncode:
            errors = done.stderr.replace("scontrol: ", "").splitlines()
            yield Fault(file, f"Slurm says: {errors[0] if errors else done.returncode}")


CHECKS = (Check("Slurm's config", "scontrol", (paths.SETTINGS, paths.NODES), _config),)
