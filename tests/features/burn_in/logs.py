"""A stand-in for the output of nccl-tests and NCCL, by the formats in their source."""


def nccl_log(nodes, bandwidth, gpus=8, over_tcp=(), through_host=(), wrong=0):
    lines = []
    hosts = {f"job-worker-{n}": node for n, node in enumerate(nodes)} if len(nodes) > 1 else {}
    lines += [
        f"gpufleet: worker {host}.job.accept.svc is on {node}" for host, node in hosts.items()
    ]
    lines += [
        "# nThread 1 nGpus 1 minBytes 17179869184 maxBytes 17179869184 step: 1048576(bytes)",
        "# Using devices",
    ]
    for rank in range(gpus * len(nodes)):
        lines.append(
            f"#  Rank {rank:2} Group  0 Pid     71 on job-worker-{rank // gpus} device "
            f"{rank % gpus:2} [0000:1b:00] NVIDIA H100"
        )
    for host, node in hosts.items():
        network = "Socket" if node in over_tcp else "IB"
        direct = "" if node in (*over_tcp, *through_host) else "/GDRDMA"
        said = [
            f"Using network {network}",
            f"Channel 00/0 : 0[0] -> 8[0] [send] via NET/{network}/0{direct}",
        ]
        lines += [f"{host}:71:90 [0] NCCL INFO {line}" for line in said]
    half = f"  68120  252.20  {bandwidth:6.2f}  {wrong:6g}"
    lines += [
        "#       size         count      type   redop    root     time   algbw   busbw  #wrong    "
        " time   algbw   busbw  #wrong",
        f" 17179869184    4294967296     float     sum      -1  {half}  {half}",
        f"# Out of bounds values : {wrong} {'FAILED' if wrong else 'OK'}",
        f"# Avg bus bandwidth    : {bandwidth:g} ",
        "#",
    ]
    return "\n".join(lines) + "\n"
