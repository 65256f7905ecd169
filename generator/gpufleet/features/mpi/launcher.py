"""Changes that other features make to the launcher of a built MPIJob."""

from typing import Any

from gpufleet.kube.objects import Object, dig_maps

# It gives up after an hour, so that a login that can never work still fails the job.
_WAIT = """\
tries=720
while read -r host _; do
  until ssh -n -o BatchMode=yes -o ConnectTimeout=5 "$host" true; do
    tries=$((tries - 1))
    [ "$tries" -gt 0 ] || exit 1
    sleep 5
  done
done </etc/mpi/hostfile
"""


def launcher_of(job: Object) -> dict[str, Any]:
    """Its first container, which is the one that the operator wires up."""
    path = ("spec", "mpiReplicaSpecs", "Launcher", "template", "spec", "containers")
    return next(iter(dig_maps(job, *path)), {})


def wait_for_workers(job: Object, then: str = "") -> None:
    """For a job that starts suspended, whose launcher then starts together with its workers
    (kubeflow/mpi-operator pkg/controller/mpi_job_controller.go, syncHandler).

    `then` is more of the script, before mpirun.
    """
    launcher_of(job)["command"] = ["sh", "-c", f'{_WAIT}{then}exec mpirun "$@"\n', "mpirun"]


def export_to_ranks(job: Object, name: str, value: str) -> None:
    launcher = launcher_of(job)
    launcher["env"] = [*dig_maps(launcher, "env"), {"name": name, "value": value}]
    args = launcher.get("args")
    if isinstance(args, list) and "-x" in args:
        args[args.index("-x") : args.index("-x")] = ["-x", name]
