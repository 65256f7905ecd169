# error: the launcher logs in as root with keys under /root/.ssh, which a worker of another user cannot serve
# rule: mpi-user-not-root
# message: Worker as user 1000
# fix: sshAuthMountPath
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n[1-2]
    gpu: t4
    gpusPerNode: 2
workloads:
  w:
    type: mpi
    workers: 2
    image: registry.example.com/train:1
    command: [/opt/train]
    pod:  # <-
      containers:
        - {name: main, securityContext: {runAsUser: 1000}}  # <-
