"""Whether Prometheus gets the series, and whether the alerts can fire."""
