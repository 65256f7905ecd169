# warning: the device plugin chooses the cards; under CDI the nvidia runtime cannot resolve these indexes
# rule: gpus-chosen-by-variable
# message: sets NVIDIA_VISIBLE_DEVICES
# fix: `gpus`
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
toolkit: {isolation: false}
pools:
  p:
    nodes: n[1-2]
    gpu: t4
    gpusPerNode: 2
workloads:
  w:
    type: job
    image: registry.example.com/train:1
    env: {NVIDIA_VISIBLE_DEVICES: "0,1"}  # <-
    pod: {runtimeClassName: nvidia}
