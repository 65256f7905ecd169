# error: the cards are 0 to 3
# rule: workstation-card-not-found
# message: no card 4
# fix: 0 to 3
apiVersion: gpufleet/v1
platform: workstation
pools:
  p:
    nodes: n1
    gpu: rtx-a5000
    gpusPerNode: 4
tenants:
  t: {users: [alice], devices: 4}  # <-
