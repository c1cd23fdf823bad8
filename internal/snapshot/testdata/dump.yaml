apiVersion: v1
items:
- apiVersion: v1
  kind: Node
  metadata:
    creationTimestamp: "2026-03-01T08:00:00Z"
    labels:
      kubernetes.io/hostname: worker-1
      pool: workers
    name: worker-1
    resourceVersion: "812"
  spec: {}
  status:
    allocatable:
      cpu: 3910m
      memory: 16Gi
      pods: "110"
    conditions:
    - lastHeartbeatTime: "2026-03-06T16:58:10Z"
      lastTransitionTime: "2026-03-01T08:00:40Z"
      status: "True"
      type: Ready
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      note: |
        Café orders. A script follows, with lines that look like structure:
        ---
        items:
        - kind: Node

        # not a comment
    creationTimestamp: "2026-03-05T10:00:00Z"
    labels:
      app: checkout
      pod-template-hash: 7d9f
    name: checkout-7d9f-abcde
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: checkout-7d9f
      uid: 5c1e
  spec:
    containers:
    - image: shop.example/checkout:4
      name: main
      resources:
        requests:
          cpu: 500m
          memory: 1Gi
    nodeName: worker-1
    terminationGracePeriodSeconds: 45
  status:
    conditions:
    - lastTransitionTime: "2026-03-05T10:00:12Z"
      status: "True"
      type: Ready
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-03-06T16:00:00Z"
    deletionGracePeriodSeconds: 3600
    deletionTimestamp: "2026-03-06T17:59:00Z"
    name: debug
    namespace: shop
  spec:
    containers:
    - image: shop.example/tools:1
      name: main
    nodeName: worker-1
  status:
    phase: Running
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata:
    generation: 1
    name: checkout
    namespace: shop
  spec:
    minAvailable: 100%
    selector:
      matchLabels:
        app: checkout
  status:
    currentHealthy: 1
    desiredHealthy: 1
    disruptionsAllowed: 0
    expectedPods: 1
    observedGeneration: 1
kind: List
metadata:
  resourceVersion: ""
