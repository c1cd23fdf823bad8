apiVersion: hypershift.openshift.io/v1beta1
kind: NodePool
metadata:
  creationTimestamp: null
  name: train
  namespace: research
spec:
  arch: amd64
  clusterName: ml
  management:
    autoRepair: false
    upgradeType: Replace
  nodeDrainTimeout: 0s
  nodeLabels:
    team: vision
  platform:
    aws:
      instanceProfile: ml-x7k2p-worker
      instanceType: p5.48xlarge
      placement:
        capacityReservation:
          id: cr-0123456789abcdef0
          marketType: CapacityBlocks
      resourceTags:
      - key: cost-centre
        value: "42"
      rootVolume:
        size: 200
        type: gp3
      subnet:
        id: subnet-0a1b2c
    type: AWS
  release:
    image: registry.example/ocp-release:4.20.2-multi
  replicas: 2
  taints:
  - effect: NoSchedule
    key: nvidia.com/gpu
status:
  replicas: 0
