# warning: GKE nodes are VMs, where an A100 enters MIG mode only by a reboot
# rule: mig-needs-reboot
# message: only by a reboot
# fix: migReboot: true
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
distribution: gke
pools:
  p:
    nodes: n[1-2]
    gpu: a100-sxm4-40gb
    gpusPerNode: 1
    mig:  # <-
      - profiles: {1g.5gb: 7}  # <-
