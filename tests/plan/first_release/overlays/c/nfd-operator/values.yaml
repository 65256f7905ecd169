postDeleteCleanup: false
worker:
  tolerations:
  - operator: Exists
  config:
    sources:
      pci:
        deviceClassWhitelist:
        - "02"
        - "03"
        - "12"
        deviceLabelFields:
        - vendor
