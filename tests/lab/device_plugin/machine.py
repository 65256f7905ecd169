"""A node's hardware, and the stand-in NVML that shows it to the real programs."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from gpufleet.catalog.gpus import Gpu
from tests.lab.programs import module_folder

# How nvml.h marks the profiles that the catalogue marks with these endings.
_VARIANTS = {"": "", "+me": "_REV1", "+gfx": "_GFX", "-me": "_NO_ME", "+me.all": "_ALL_ME"}


@dataclass
class Machine:
    card: Gpu
    driver: str
    # For each GPU, the profile of each of its MIG instances.
    gpus: list[list[str]]


class Nvml:
    def __init__(self, folder):
        self.folder = folder
        headers = module_folder("github.com/NVIDIA/go-nvml") / "pkg" / "nvml"
        source, library = Path(__file__).with_name("nvml.c"), folder / "libnvidia-ml.so.1"
        flags = ["-shared", "-fPIC", "-Wall", "-Werror", "-isystem", headers]
        subprocess.run(["cc", *flags, "-o", library, source], check=True)
        defined = re.findall(r"#define NVML_(\w+) +(0x\w+)\s", (headers / "nvml.h").read_text())
        self._constants = {name: int(value, 16) for name, value in defined if "PROFILE" in name}
        (folder / "driver" / "nvidia-caps").mkdir(parents=True)

    def show(self, machine):
        """Returns the environment in which a program sees this machine."""
        card = machine.card
        profiles = dict(self._profiles(card)) if card.layout else {}
        rows = [
            [card.name],
            [machine.driver, card.memory_gb * 1024, card.compute_capability, int(card.mig_capable)],
            [len(profiles)],
            *profiles.values(),
            [len(machine.gpus)],
            *([len(gpu), *(profiles[name][0] for name in gpu)] for gpu in machine.gpus),
        ]
        description = self.folder / "machine"
        description.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
        (self.folder / "driver" / "nvidia-caps" / "mig-minors").write_text(_mig_minors(machine))
        return {"LD_LIBRARY_PATH": str(self.folder), "STAND_IN_MACHINE": str(description)}

    def _profiles(self, card):
        """NVML gets ids and sizes but no names, which the real programs must then arrive at."""
        for profile in card.layout.profiles:
            slices, variant = profile.compute_slices, _VARIANTS[profile.name.partition("gb")[2]]
            peers = [other for other in card.layout.profiles if other.compute_slices == slices]
            if profile.memory_slices > min(other.memory_slices for other in peers):
                variant = "_REV2"
            own = self._constants[f"GPU_INSTANCE_PROFILE_{slices}_SLICE{variant}"]
            compute = self._constants[f"COMPUTE_INSTANCE_PROFILE_{slices}_SLICE"]
            mib = card.memory_gb * 1024 * profile.memory_slices // card.layout.memory_slices
            yield profile.name, (own, compute, slices, mib)


def _mig_minors(machine):
    files = [
        f"gpu{gpu}/gi{instance}/{file}"
        for gpu, instances in enumerate(machine.gpus)
        for instance in range(len(instances))
        for file in ("access", "ci0/access")
    ]
    return "".join(f"{file} {minor}\n" for minor, file in enumerate(files))
