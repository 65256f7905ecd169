data:
  resource.customizations.health.nvidia.com_ClusterPolicy: |
    local state = obj.status and obj.status.state
    if state == "ready" then
      return {status = "Healthy"}
    elseif state == "error" or state == "ignore" or state == "ignored" then
      return {status = "Degraded", message = "state: " .. state}
    end
    return {status = "Progressing", message = "waiting for the operands"}
  resource.customizations.health.mellanox.com_NicClusterPolicy: |
    local state = obj.status and obj.status.state
    if state == "ready" then
      return {status = "Healthy"}
    elseif state == "error" or state == "ignore" or state == "ignored" then
      return {status = "Degraded", message = "state: " .. state}
    end
    return {status = "Progressing", message = "waiting for the operands; this never ends if a Mellanox node outside the pools has another OS or kernel"}
  resource.customizations.health.kubeflow.org_MPIJob: |
    for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
      if condition.status == "True" and condition.type == "Succeeded" then
        return {status = "Healthy", message = condition.message}
      elseif condition.status == "True" and condition.type == "Failed" then
        return {status = "Degraded", message = condition.message}
      end
    end
    return {status = "Progressing", message = "not finished"}
