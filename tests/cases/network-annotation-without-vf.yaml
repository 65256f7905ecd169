# error: the pod attaches an SR-IOV network and requests no VF, so its sandbox never starts
# rule: network-without-vf
# message: too few nvidia.com/f_0
# fix: `fabric`
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
fabrics:
  f:
    link: infiniband
    subnets: 192.168.0.0/24
pools:
  p:
    nodes: n[1-2]
    gpu: a100-sxm4-80gb
    gpusPerNode: 8
    fabrics:
      f: {interfaces: ib0}
workloads:
  w:
    type: job
    image: registry.example.com/train:1
    annotations: {k8s.v1.cni.cncf.io/networks: default/f-0}  # <-
