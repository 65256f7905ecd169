# warning: a Hugging Face token would be committed to Git
# rule: secret-in-git
# message: the value of HF_TOKEN
# fix: secret:
apiVersion: gpufleet/v1
platform: kubernetes
version: "1.34"
stack: "26.7"
pools:
  p:
    nodes: n[1-2]
    gpu: l4
    gpusPerNode: 2
workloads:
  w:
    type: job
    image: registry.example.com/train:1
    env:  # <-
      HF_TOKEN: not-a-real-token-0001  # <-
