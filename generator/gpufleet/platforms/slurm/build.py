"""A Slurm cluster's tree."""

from functools import partial

from gpufleet.extension.building import mig_file
from gpufleet.extension.built import Built
from gpufleet.extension.nvswitch import nvswitch_prerequisites
from gpufleet.model.cluster import Cluster
from gpufleet.platforms import templating
from gpufleet.platforms.slurm import paths
from gpufleet.platforms.slurm.partitions import Job, Partition, nice_values
from gpufleet.spec.repository import Repository

_render = partial(templating.render, "gpufleet.platforms.slurm")


def build(cluster: Cluster, repository: Repository) -> Built:
    partitions = {name: Partition(cluster, pool) for name, pool in cluster.pools.items()}
    nice = nice_values(cluster)
    jobs = [
        Job(each, partitions[each.pool.name], nice[each.spec.priority])
        for each in cluster.workloads.values()
    ]
    mps = [partition for partition in partitions.values() if partition.pool.uses_mps]
    mig = [pool for pool in cluster.pools.values() if pool.has_mig]
    shared = {partition.shared.resource for partition in partitions.values() if partition.shared}
    render = partial(
        _render,
        cluster=cluster,
        partitions=list(partitions.values()),
        gres_types=",".join(["gpu", *sorted(shared)]),
        mps=mps,
        mig=mig,
        has_priorities=any(job.nice for job in jobs),
        paths=paths,
    )
    files = {
        paths.NODES: render("gpufleet.conf"),
        paths.SETTINGS: render("gpufleet-settings.conf"),
        paths.GRES: render("gres.conf"),
        paths.CGROUP: render("cgroup.conf"),
    }
    if mps:
        files[paths.PROLOG] = files[paths.EPILOG] = render("mps-hook")
        files[paths.TASK_PROLOG] = render("task-prolog")
        files[paths.MPS_NODES] = render("mps-nodes")
    if mig:
        files[paths.MIG_CONFIG] = f"# {templating.NOTICE}\n{mig_file(cluster.pools)}"
        files[paths.MIG_DROP_IN] = render("slurmd-after-mig.conf")
    installed = dict(files)
    if cluster.spec.cyclecloud:
        files |= {path: render(template) for path, template in paths.PROJECT_TEMPLATES.items()}
        if mps:
            files[f"{paths.PROJECT_FILES}/mps-hook"] = files[paths.PROLOG]
            files[f"{paths.PROJECT_FILES}/task-prolog"] = files[paths.TASK_PROLOG]
    files |= {job.file: _render("job.sbatch", job=job, spec=job.workload.spec) for job in jobs}
    executables = templating.scripts_among(files)
    modes = {path: 755 if path in executables else 644 for path in installed}
    needs = list(nvswitch_prerequisites(cluster.pools.values(), on_host=True))
    files["README.md"] = render("README.md", jobs=jobs, modes=modes, needs=needs)
    return Built(files=files, executables=executables, demands=[job.demand() for job in jobs])
