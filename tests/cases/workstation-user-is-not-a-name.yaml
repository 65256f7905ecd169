# error: this text would reach a root shell
# rule: workstation-user-invalid
# message: is not a user's name
apiVersion: gpufleet/v1
platform: workstation
pools:
  p:
    nodes: n1
    gpu: rtx-a5000
    gpusPerNode: 4
tenants:
  t: {users: ["alice; id"], devices: 0}  # <-
