apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: ADDRESS}
nodeRegistration: {ignorePreflightErrors: [SystemVerification]}
skipPhases: [addon, show-join-command]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: VERSION
controlPlaneEndpoint: ADDRESS:6443
imageRepository: rack.invalid
encryptionAlgorithm: ECDSA-P256
dns: {disabled: true}
proxy: {disabled: true}
etcd:
  local:
    imageTag: 3.7.0-0
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: [none]
failSwapOn: false
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
makeIPTablesUtilChains: false
oomScoreAdj: 0
