# warning: the quotes came from a web page, and would be part of the program's name
# rule: curly-quotes
# message: left double quotation mark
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
    command: [“python”, “train.py”]  # <-
