"""Real slurmctld, slurmd and munged on a throwaway machine, with stand-ins for NVIDIA's tools."""

from collections import Counter

from tests.support.control_plane import wait_until
from tests.support.machine import readme_commands
from tests.support.programs import program

SLURM = """
apiVersion: gpufleet/v1
platform: slurm
version: "24.05"
pools:
  p: {nodes: n1, gpu: a100-sxm4-40gb, gpusPerNode: 2, cpus: 16, memory: 64Gi}
"""
JOB = "workloads: {j: {type: job, command: [train]}}"
MPS = "pools: {p: {sharing: {mode: mps, replicas: 4}}}"
SHARDS = "pools: {p: {sharing: {mode: time-slicing, replicas: 4}}}"
MIG = "pools: {p: {mig: [{devices: 0, profiles: {3g.20gb: 1, 1g.5gb: 2}}]}}"

# Of 32 jobs that start together, Slurm 22.05 can lose one job's prolog and then drain the node.
SITE = """\
ClusterName=rig
SlurmctldHost=head(127.0.0.1)
SlurmUser=root
MailProg=/bin/true
StateSaveLocation=/var/spool/state
SlurmdSpoolDir=/var/spool/%n
SlurmdPidFile=/run/%n.pid
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0,sched_max_job_start=8
"""
# Cgroups belong to the host, so the rig does without them.
NO_CGROUPS = "ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\n"

MUNGE = """
mkdir -p /run/munge /var/spool/state
(umask 077; head -c 128 /dev/urandom >/run/munge/key)
munged --force --key-file=/run/munge/key --seed-file=/run/munge/seed --log-file=/run/munge/log \\
  --origin=127.0.0.1
"""
# Like the real one, it leaves a process behind, which here stays in the caller's process group.
MPS_CONTROL = """#!/bin/sh
pid=$CUDA_MPS_PIPE_DIRECTORY/pid
if [ "${1:-}" = -d ]; then
  sleep 600 &
  echo $! >"$pid"
  echo "start $(id -nu) ${CUDA_MPS_PIPE_DIRECTORY##*/} $CUDA_VISIBLE_DEVICES" >>/tmp/mps.log
  exit
fi
read -r command
kill -0 "$(cat "$pid")" || exit 1
if [ "$command" = quit ]; then
  kill "$(cat "$pid")"
  echo "quit $(id -nu) ${CUDA_MPS_PIPE_DIRECTORY##*/}" >>/tmp/mps.log
fi
"""
NVIDIA_SMI = '#!/bin/sh\necho "GPU-at-${1#--id=}"\n'
# What the jobs run. Each leaves its environment, and whether its daemon was there.
TRAIN = """#!/bin/sh
alive=no
kill -0 "$(cat "$CUDA_MPS_PIPE_DIRECTORY/pid")" && alive=yes
DAEMON=$alive env >/tmp/jobs/.$SLURM_JOB_ID
mv /tmp/jobs/.$SLURM_JOB_ID /tmp/jobs/$SLURM_JOB_ID
exec sleep 600
"""
# Minor numbers run against PCI order, so that mixing up the two shows.
CARDS = {f"0000:{0x80 - minor:02x}:00.0": minor for minor in range(8)}


class Slurm:
    def __init__(self, box):
        for name in ("slurmctld", "slurmd", "sbatch", "munged"):
            program(name)
        self.box = box
        box.plug_cards(CARDS)
        box.write("/usr/local/bin/nvidia-cuda-mps-control", MPS_CONTROL)
        box.write("/usr/local/bin/nvidia-smi", NVIDIA_SMI)
        box.write("/usr/local/bin/train", TRAIN)
        box.run("""
            for minor in 0 1 2 3 4 5 6 7; do mknod -m 666 /dev/nvidia$minor c 195 $minor; done
            mkdir -m 777 /tmp/jobs; install -m 666 /dev/null /tmp/mps.log
        """)

    def install(self, repo, cluster):
        """Follows the rendered README."""
        self.box.run(
            readme_commands(repo, cluster, "install -D"), cwd=f"/mnt/repo/overlays/{cluster}"
        )
        readme = (repo.root / "overlays" / cluster / "README.md").read_text()
        includes = [line.strip() for line in readme.splitlines() if "Include /" in line]
        self.box.write("/etc/slurm/slurm.conf", "\n".join([SITE, *includes, NO_CGROUPS]))
        pools = repo.compiled(cluster).outcome.cluster.pools.values()
        self.name_hosts(node for pool in pools for node in pool.nodes)

    def name_hosts(self, nodes):
        # Open MPI takes all names of the machine's own address for one node.
        lines = [f"127.0.1.{number} {node}\n" for number, node in enumerate(nodes, 1)]
        self.box.run("cat >>/etc/hosts", stdin="".join(lines))

    def start(self, *nodes, detected=None, drained=()):
        """`detected` holds, for a node, the names of the devices that NVML would find on it."""
        self.box.run(MUNGE)
        for port, node in enumerate(nodes, 7000):
            # Each node has a slurmd, and so a port, of its own.
            edit = f"s/^NodeName={node} (Feature|CPUs)/NodeName={node} Port={port} \\1/I"
            self.box.run(f"sed -i --follow-symlinks -E '{edit}' /etc/slurm/*.conf")
        self.box.run("setsid -f slurmctld -Dc >/var/log/slurmctld 2>&1 </dev/null")
        self.wait(lambda: "as primary" in self.box.output("cat /var/log/slurmctld"), "slurmctld")
        for node in nodes:
            folder = "/etc/slurm"
            if devices := (detected or {}).get(node):
                # Slurm's own stand-in for NVML (src/plugins/gres/gpu/gres_gpu.c).
                folder = f"/etc/slurm-{node}"
                self.box.run(f"cp -R /etc/slurm {folder}")
                lines = [
                    f"{name}|64|0-63|(null)|/dev/nvidia{index}|MIG-{index}|nvidia_gpu_env\n"
                    for index, name in enumerate(devices)
                ]
                self.box.write(f"{folder}/fake_gpus.conf", "".join(lines))
            slurmd = f"SLURM_CONF={folder}/slurm.conf setsid -f slurmd -D -N {node}"
            self.box.run(f"{slurmd} >/var/log/{node} 2>&1 </dev/null")
        states = f"sinfo -hNo %t -n {','.join(set(nodes).difference(drained))}"
        self.wait(lambda: set(self.box.output(states).split()) == {"idle"}, "idle nodes")

    def wait(self, condition, what):
        try:
            return wait_until(condition, what, 20)
        except TimeoutError as error:
            logs = self.box.output("tail -n 25 /var/log/*; timeout 2 squeue", status=None)
            raise AssertionError(f"{error}\n{logs}") from None

    def submit(self, arguments, user="alice"):
        return self.box.output(f"sbatch --parsable -o /dev/null {arguments}", user=user)

    def queue(self):
        return Counter(self.box.output("squeue --array -ho '%T %r'").splitlines())

    def started(self, count):
        """The environment of each job that has started, once there are `count` of them."""
        self.wait(lambda: len(self.box.output("ls /tmp/jobs").split()) >= count, f"{count} jobs")
        texts = self.box.output("for job in /tmp/jobs/*; do cat $job; echo; done").split("\n\n")
        return [dict(line.split("=", 1) for line in text.splitlines()) for text in texts]

    def settles(self, running, pending):
        """Slurm says `Resources` once it has tried the next job and found no room."""
        expected = {"RUNNING None": running, "PENDING Resources": pending}
        self.wait(lambda: self.queue() == Counter(expected), expected)
        return self.started(running)

    def cancel(self, *jobs):
        """Ends the jobs, or all, and waits for their epilogs."""
        ids = ",".join(jobs) or self.box.output("squeue -ho %F | sort -u | paste -sd,")
        if ids:
            self.box.run(f"scancel --state=PENDING {ids}; scancel {ids} || :", status=None)
            self.wait(lambda: not self.box.output(f"squeue -h -j {ids}"), "the jobs to end")

    def reset(self):
        self.cancel()
        self.box.run("rm -f /tmp/jobs/*; : >/tmp/mps.log")

    def daemon_log(self):
        return self.box.output("cat /tmp/mps.log").splitlines()
