"""OpenShift and Kubernetes: assembles the features, and delivers them through an engine."""
