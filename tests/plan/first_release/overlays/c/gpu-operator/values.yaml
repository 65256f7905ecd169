clusterPolicy:
  deployCR: false
nfd:
  enabled: false
operator:
  upgradeCRD: true
