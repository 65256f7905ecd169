"""Where each file lies in a Slurm cluster's tree, and below / on its machines."""

NODES = "etc/slurm/gpufleet.conf"
SETTINGS = "etc/slurm/gpufleet-settings.conf"
GRES = "etc/slurm/gres.conf"
CGROUP = "etc/slurm/cgroup.conf"
PROLOG = "etc/slurm/prolog.d/50-gpufleet-mps"
EPILOG = "etc/slurm/epilog.d/50-gpufleet-mps"
TASK_PROLOG = "etc/slurm/gpufleet/task-prolog"
MPS_NODES = "etc/slurm/gpufleet/mps-nodes"
MIG_CONFIG = "etc/nvidia-mig-manager/gpufleet.yaml"
MIG_DROP_IN = "etc/systemd/system/slurmd.service.d/gpufleet-mig.conf"

PROJECT = "cyclecloud"
PROJECT_FILES = f"{PROJECT}/specs/default/cluster-init/files"
PROJECT_SCRIPT = f"{PROJECT}/specs/default/cluster-init/scripts/50-gpufleet.sh"
PROJECT_TEMPLATES = {
    f"{PROJECT}/project.ini": "cyclecloud/project.ini",
    PROJECT_SCRIPT: "cyclecloud/install.sh",
    f"{PROJECT_FILES}/patch": "cyclecloud/patch",
    f"{PROJECT_FILES}/pools": "cyclecloud/pools",
}
