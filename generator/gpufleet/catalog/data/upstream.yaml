# Upstream's files, as <owner>/<repo>/<ref>/<path> on GitHub. None is copied into gpufleet.
# `kinds` lists the CRDs in a file. Files of one stack alone are in stacks/<name>.json.
# The tests alone read the files that have no `kinds`.
- path: NVIDIA/gpu-operator/v26.7.0/deployments/gpu-operator/crds/resource.nvidia.com_computedomains.yaml
  sha256: "9345244a663bd1b05551dee3e3749e0fc8a4aca4ff46e48308f7b5053c90d265"
  kinds: [resource.nvidia.com/ComputeDomain]
- path: argoproj/argo-cd/v3.5.1/manifests/crds/application-crd.yaml
  sha256: "5dde0e229249b6b707beb98674c1deae3949d5c319a6c45b9f5a80c99618e40c"
  kinds: [argoproj.io/Application]
- path: argoproj/argo-cd/v3.5.1/manifests/crds/applicationset-crd.yaml
  sha256: "7d282054f41ca2b71a22bab04a8caf0000e07e53a62432e6ea292dae5ab4f07d"
  kinds: [argoproj.io/ApplicationSet]
- path: argoproj/argo-cd/v3.5.1/manifests/crds/appproject-crd.yaml
  sha256: "ab225266944322750136f1198d93786e4a79a0e43c8d149abfba44da30a3eac8"
  kinds: [argoproj.io/AppProject]
- path: aws/eks-charts/v0.0.242/stable/aws-efa-k8s-device-plugin/values.yaml
  sha256: "a2ca624e12b53dab0317a8437c8a4d095d695daad40bc616299c50083efd2441"
- path: aws/karpenter-provider-aws/v1.14.1/pkg/apis/crds/karpenter.k8s.aws_ec2nodeclasses.yaml
  sha256: "62dec59f01c0972d4503ca3ed25f243ba9c2f561be0d964ce7a14c8df406132f"
  kinds: [karpenter.k8s.aws/EC2NodeClass]
- path: aws/karpenter-provider-aws/v1.14.1/pkg/apis/crds/karpenter.sh_nodeoverlays.yaml
  sha256: "6ff6199aff096cc87cd9508f8c5ae62c6d3452aa90c2828ee36380340f3ece62"
  kinds: [karpenter.sh/NodeOverlay]
- path: aws/karpenter-provider-aws/v1.14.1/pkg/apis/crds/karpenter.sh_nodepools.yaml
  sha256: "3bb64a20c80776b77aa19a699ebdaf34480a7b2e7ec4ef890b43225b3517f878"
  kinds: [karpenter.sh/NodePool]
- path: fluxcd/helm-controller/v1.6.3/config/crd/bases/helm.toolkit.fluxcd.io_helmreleases.yaml
  sha256: "aa8638ac68465ceac1f93a617baf5be833c589c51fd78a7384a4a274c252becc"
  kinds: [helm.toolkit.fluxcd.io/HelmRelease]
- path: fluxcd/kustomize-controller/v1.9.4/config/crd/bases/kustomize.toolkit.fluxcd.io_kustomizations.yaml
  sha256: "da23ca0e6b4c80d3d26a91583137491e147ef4ef1e2208aece0d0af4ef851974"
  kinds: [kustomize.toolkit.fluxcd.io/Kustomization]
- path: fluxcd/source-controller/v1.9.1/config/crd/bases/source.toolkit.fluxcd.io_gitrepositories.yaml
  sha256: "39a5a46c81539c992abc53f9be3e5434cd70d50a10d169b1e8a450e0df1c9d09"
  kinds: [source.toolkit.fluxcd.io/GitRepository]
- path: fluxcd/source-controller/v1.9.1/config/crd/bases/source.toolkit.fluxcd.io_helmrepositories.yaml
  sha256: "97c7759df00946cbb9a75a56457cff9964b2543d2248df859cef21e26b8e2ae6"
  kinds: [source.toolkit.fluxcd.io/HelmRepository]
- path: fluxcd/source-controller/v1.9.1/config/crd/bases/source.toolkit.fluxcd.io_ocirepositories.yaml
  sha256: "2655834d468e46a533410d9e2bc3f4e7cbf9b4c922b95652012acb09bfb2545a"
  kinds: [source.toolkit.fluxcd.io/OCIRepository]
- path: k8snetworkplumbingwg/sriov-network-operator/v1.6.0/config/crd/bases/sriovnetwork.openshift.io_sriovibnetworks.yaml
  sha256: "e7395ee40ef164ccc695f74ffae3189848dfeba430fd316827daf6722ab26f40"
  kinds: [sriovnetwork.openshift.io/SriovIBNetwork]
- path: k8snetworkplumbingwg/sriov-network-operator/v1.6.0/config/crd/bases/sriovnetwork.openshift.io_sriovnetworknodepolicies.yaml
  sha256: "fcc06af66a10ad77cb6b9596a6d38fd4c6e3544852d7d9ddcb289fb4a6b14ce4"
  kinds: [sriovnetwork.openshift.io/SriovNetworkNodePolicy]
- path: k8snetworkplumbingwg/sriov-network-operator/v1.6.0/config/crd/bases/sriovnetwork.openshift.io_sriovnetworkpoolconfigs.yaml
  sha256: "d6706a05e49f3c1c0949ea792ed84062cc2fff8fdfadb47d9e8ae9f0d3ea243a"
  kinds: [sriovnetwork.openshift.io/SriovNetworkPoolConfig]
- path: k8snetworkplumbingwg/sriov-network-operator/v1.6.0/config/crd/bases/sriovnetwork.openshift.io_sriovnetworks.yaml
  sha256: "c3f3bbdf909c0c7a89d2873d1f8cc9e630dc87717479621280e2a299cf4c8dd5"
  kinds: [sriovnetwork.openshift.io/SriovNetwork]
- path: k8snetworkplumbingwg/sriov-network-operator/v1.6.0/config/crd/bases/sriovnetwork.openshift.io_sriovoperatorconfigs.yaml
  sha256: "91115f124eccabcb7f15e061f3dbae04a98c4e669b09e46c5c3d6472f422fb96"
  kinds: [sriovnetwork.openshift.io/SriovOperatorConfig]
- path: kedacore/keda/v2.20.2/config/crd/bases/keda.sh_scaledobjects.yaml
  sha256: "af35555862a83933b074af14ad439c4b4ceabaf4daa3e9338e9b23e36d308d80"
  kinds: [keda.sh/ScaledObject]
- path: kedacore/keda/v2.20.2/config/crd/bases/keda.sh_triggerauthentications.yaml
  sha256: "275307b4cb19ca8f0f506a879282aa4c67587ac16ec757f494d6585c5c185d65"
  kinds: [keda.sh/TriggerAuthentication]
- path: kubeflow/mpi-operator/v0.8.0/deploy/v2beta1/mpi-operator.yaml
  sha256: "b38def13a94abe60b2a4b3485239d77f64892b8fbd202e9e435a6031b7500a8f"
- path: kubeflow/mpi-operator/v0.8.0/manifests/base/kubeflow.org_mpijobs.yaml
  sha256: "78b0131f931fcc8d99f6ce0407281f41b62527e443ec691d26d9634b390ad3bb"
  kinds: [kubeflow.org/MPIJob]
- path: kubernetes-sigs/dra-driver-nvidia-gpu/v0.5.0/deployments/helm/dra-driver-nvidia-gpu/values.yaml
  sha256: "f2d94e4b86757a585fed19b2f0d90f58fc78e1e78c2b6c859bdeb901883c579c"
- path: kubernetes-sigs/gateway-api/v1.6.1/config/crd/standard/gateway.networking.k8s.io_httproutes.yaml
  sha256: "a424a0d6c953b162e71d1d97bb7e75012d8f1ac264e7274f2763d1b96ab39852"
  kinds: [gateway.networking.k8s.io/HTTPRoute]
- path: kubernetes-sigs/kueue/v0.19.2/charts/kueue/values.yaml
  sha256: "b09fa9b4ab3db548fab0cddffae88f71599f4f3697b3635a044c2d531b2e97c0"
- path: kubernetes-sigs/kueue/v0.19.2/config/components/crd/bases/kueue.x-k8s.io_clusterqueues.yaml
  sha256: "e0a5fc9b370c70f3d993d4f599865817338ecf94187b30b15b12ff33c579bd55"
  kinds: [kueue.x-k8s.io/ClusterQueue]
- path: kubernetes-sigs/kueue/v0.19.2/config/components/crd/bases/kueue.x-k8s.io_cohorts.yaml
  sha256: "61fbe5ec55d45e7fae2d65321fb32517b197257ab78ad55316673183aac911c2"
  kinds: [kueue.x-k8s.io/Cohort]
- path: kubernetes-sigs/kueue/v0.19.2/config/components/crd/bases/kueue.x-k8s.io_localqueues.yaml
  sha256: "dd10ef8d3578e7212fa52763549e7b6be0949793a5b924495fcd293330109fed"
  kinds: [kueue.x-k8s.io/LocalQueue]
- path: kubernetes-sigs/kueue/v0.19.2/config/components/crd/bases/kueue.x-k8s.io_resourceflavors.yaml
  sha256: "19e339c47e9ca3fa2c9eeddd27715a512f765c4794ed859733408a9715720173"
  kinds: [kueue.x-k8s.io/ResourceFlavor]
- path: kubernetes-sigs/kueue/v0.19.2/config/components/crd/bases/kueue.x-k8s.io_topologies.yaml
  sha256: "f703575d3bb64d26f6e839f831e01646367ed41a89b3abf163f8e842ca1c4d2b"
  kinds: [kueue.x-k8s.io/Topology]
- path: kubernetes-sigs/kueue/v0.19.2/config/components/crd/bases/kueue.x-k8s.io_workloadpriorityclasses.yaml
  sha256: "0b755726aab05b8def9a53ee15b201eed3846bcffd1ff5528fed123f4ae03519"
  kinds: [kueue.x-k8s.io/WorkloadPriorityClass]
- path: kubernetes-sigs/node-feature-discovery/v0.19.0/deployment/base/nfd-crds/nfd-api-crds.yaml
  sha256: "f8a40048b99110feaee4813dbb92ebfdaa3c7d722e1836a804207e22f72a9072"
  kinds:
    - nfd.k8s-sigs.io/NodeFeature
    - nfd.k8s-sigs.io/NodeFeatureGroup
    - nfd.k8s-sigs.io/NodeFeatureRule
- path: Mellanox/network-operator/v26.4.1/config/crd/bases/mellanox.com_ipoibnetworks.yaml
  sha256: "367adbec5f20b7293544e5dba9d425d58b5e9e89c6c317987c04f00dea656c36"
  kinds: [mellanox.com/IPoIBNetwork]
- path: Mellanox/network-operator/v26.4.1/config/crd/bases/mellanox.com_macvlannetworks.yaml
  sha256: "84e2d3258a3e17f330a0e68d78a6fc7cffba5262e82cb5ad5ac416b76b2d4d43"
  kinds: [mellanox.com/MacvlanNetwork]
- path: Mellanox/network-operator/v26.4.1/config/crd/bases/mellanox.com_nicclusterpolicies.yaml
  sha256: "6e7233dcad83ff1f2f2e14dde7b7bce85129cfd249ec87780f76d67c49fc67df"
  kinds: [mellanox.com/NicClusterPolicy]
- path: Mellanox/network-operator/v26.4.1/deployment/network-operator/charts/sriov-network-operator/values.yaml
  sha256: "c0813d7eaab89f662d7cdd72710ed6ac3fc1ae81c8002953cbbb1878691edc05"
- path: Mellanox/network-operator/v26.4.1/deployment/network-operator/crds/k8s.cni.cncf.io_networkattachmentdefinitions_crd.yaml
  sha256: "727ecdb83f29e4f2f538a86cf1dbc93b751ecd63d1b5a7c3a2b1b63dad4a26d9"
  kinds: [k8s.cni.cncf.io/NetworkAttachmentDefinition]
- path: Mellanox/network-operator/v26.4.1/deployment/network-operator/values.yaml
  sha256: "18f0caf13a7c728c1c08f7232e4ca4422d8d7515f0b2f19713bec9c62e9bcac5"
- path: Mellanox/network-operator/v26.4.1/webhook-schemas/rdma_shared_device_plugin.json
  sha256: "0d00a0bd0d84d162f0c3d32eeb965cda6219844618da120ca4eafe6ca6d0cec7"
- path: Mellanox/nvidia-k8s-ipam/network-operator-v26.4.1/deploy/crds/nv-ipam.nvidia.com_ippools.yaml
  sha256: "daa715fb3008aafc344626b8be0e3225d57f79f700cd6e1547799cf652faa220"
  kinds: [nv-ipam.nvidia.com/IPPool]
- path: oasis-tcs/sarif-spec/e0583813964ec43cea53b6b531b402866095ed1f/sarif-2.1/schema/sarif-schema-2.1.0.json
  sha256: "c3b4bb2d6093897483348925aaa73af03b3e3f4bd4ca38cef26dcb4212a2682e"
- path: openshift/api/9fda5179a7f76209e548ccc46d16767ed1e0bddb/config/v1/zz_generated.crd-manifests/0000_10_config-operator_01_imagedigestmirrorsets.crd.yaml
  sha256: "40bf21cbfdb607cf8fdc2e9aafb19b71ef331683b8050a374beccfc2038b3b7e"
  kinds: [config.openshift.io/ImageDigestMirrorSet]
- path: openshift/api/9fda5179a7f76209e548ccc46d16767ed1e0bddb/config/v1/zz_generated.crd-manifests/0000_10_config-operator_01_imagetagmirrorsets.crd.yaml
  sha256: "a2a45a1f3a8f5a1bc61bf6c1344463480baf4c0cb601cca2f5fa20e51e66c461"
  kinds: [config.openshift.io/ImageTagMirrorSet]
- path: openshift/api/9fda5179a7f76209e548ccc46d16767ed1e0bddb/machineconfiguration/v1/zz_generated.crd-manifests/0000_80_machine-config_01_machineconfigs.crd.yaml
  sha256: "7068bd39e59218fec99b82c2eb8c60f93e81696e3142e05f05b0b2a7552d34b5"
  kinds: [machineconfiguration.openshift.io/MachineConfig]
- path: openshift/api/9fda5179a7f76209e548ccc46d16767ed1e0bddb/route/v1/zz_generated.crd-manifests/routes.crd.yaml
  sha256: "d35625a8448d4cdc0768a3860dc9b92af946026a699024faf9e1d4918e42c647"
  kinds: [route.openshift.io/Route]
- path: openshift/api/9fda5179a7f76209e548ccc46d16767ed1e0bddb/security/v1/zz_generated.crd-manifests/0000_03_config-operator_01_securitycontextconstraints.crd.yaml
  sha256: "4194732f477a0a113da682ee3685f9edc6fc9df506ec4802575455db51a133c2"
  kinds: [security.openshift.io/SecurityContextConstraints]
- path: openshift/cluster-nfd-operator/ff1b87ab0d555368ebdd038d4d83d5cb0c0b6e9a/manifests/stable/manifests/nfd.openshift.io_nodefeaturediscoveries.yaml
  sha256: "7fa55e76977f6d874b225533839d4943f3a407166f441b2a9b6511a7914137d9"
  kinds: [nfd.openshift.io/NodeFeatureDiscovery]
- path: openshift/cluster-nfd-operator/ff1b87ab0d555368ebdd038d4d83d5cb0c0b6e9a/manifests/stable/manifests/nfd.openshift.io_nodefeaturerules.yaml
  sha256: "498f68652cfd9af4084efc27eca3f83f5289091d046b7285303ac2c642ba99a2"
  kinds: [nfd.openshift.io/NodeFeatureRule]
- path: openshift/kueue-operator/a82b72a1a973bcf95874ca050c12f0bd36f20f2e/bundle/manifests/kueue.openshift.io_kueues.yaml
  sha256: "60bfb464341029fd7d9b3dd06f148e78f0cdb3d54f57fbf972bde70394c68ec2"
  kinds: [kueue.openshift.io/Kueue]
- path: operator-framework/api/v0.45.0/crds/operators.coreos.com_catalogsources.yaml
  sha256: "b17a955fd10453f61f62d57f8d898e0bb564c4c39f906743049216a35e9818ac"
  kinds: [operators.coreos.com/CatalogSource]
- path: operator-framework/api/v0.45.0/crds/operators.coreos.com_operatorgroups.yaml
  sha256: "dbde712a47a115c4522728645cc02eba6e099f17c3d17dda84dbafcf6fd2935c"
  kinds: [operators.coreos.com/OperatorGroup]
- path: operator-framework/api/v0.45.0/crds/operators.coreos.com_subscriptions.yaml
  sha256: "ef3f881564f0a89e8a637cb417d7a4d3e9c465099d34bf27db2187f603cadd59"
  kinds: [operators.coreos.com/Subscription]
- path: prometheus-operator/prometheus-operator/v0.93.0/example/prometheus-operator-crd/monitoring.coreos.com_prometheusrules.yaml
  sha256: "78be98554b9c8506ab2b4f4feb91c5f3a56e536a0a510f3a8e876a459970d56d"
  kinds: [monitoring.coreos.com/PrometheusRule]
- path: prometheus-operator/prometheus-operator/v0.93.0/example/prometheus-operator-crd/monitoring.coreos.com_servicemonitors.yaml
  sha256: "a99047972c9dd7679ce2050b9968e8a08773492e671b3e17abd476d42aa78a32"
  kinds: [monitoring.coreos.com/ServiceMonitor]
