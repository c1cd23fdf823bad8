apiVersion: k8s.ionoscloud.crossplane.io/v1alpha1
kind: NodePool
metadata:
  name: shop-web
spec:
  forProvider:
    name: Web_Nodes
    nodeCount: 2
    coresCount: 2
    ramSize: 4096
    availabilityZone: ZONE_1
    storageType: SSD
    storageSize: 40
    clusterConfig:
      clusterIdRef: {name: shop}
    datacenterConfig:
      datacenterId: 5a0f3c1e-7b2d-4e69-8c14-0d9e6f2a7b31
---
apiVersion: k8s.ionoscloud.crossplane.io/v1alpha1
kind: Cluster
metadata:
  name: shop
spec:
  forProvider: {name: shop-production}
