# warning: the Service puts VLLM_PORT=tcp://... into the pod, and vLLM stops on it
# rule: service-name-sets-variable
# message: VLLM_PORT=tcp://
# fix: enableServiceLinks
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
  vllm:  # <-
    type: deployment
    image: vllm/vllm-openai:v0.11.0
    port: 8000  # <-
