# A Pool as the API server exports it, which every later release must open.
apiVersion: poolwright.dev/v1alpha1
kind: Pool
metadata:
  annotations: {poolwright.dev/paused: "false"}
  creationTimestamp: "2026-03-02T09:00:00Z"
  finalizers: [poolwright.dev/pool]
  generation: 3
  name: default
spec:
  size: 2
  secretName: poolwright
  deletionPolicy: Orphan
  ibm:
    cluster: prod
    flavor: bx2.4x16
    zones: [{name: us-south-1}]
status:
  observedGeneration: 3
  provider: ibm
  cluster: prod
  size: 2
  usable: 2
  outdated: 0
  conditions:
  - {type: Ready, status: "True", reason: Ready, message: 2 of 2 nodes are usable, observedGeneration: 3, lastTransitionTime: "2026-03-02T09:12:00Z"}
  - {type: Synced, status: "True", reason: Synced, message: "", observedGeneration: 3, lastTransitionTime: "2026-03-02T09:01:00Z"}
