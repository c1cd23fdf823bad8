# What the first release left when it was killed: its record, and its marks on the Nodes.
nodes:
- bootID: 1a936d59-17ca-4648-bcd6-cf5f6124907f
  marks:
    metadata: {}
    spec: {}
  name: n-1
  uid: 1c1b5763-beb9-450e-bc4b-6980943db2e2
- bootID: 40e24ea2-bb31-495e-b1b9-eac6ce51518a
  marks:
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
        karpenter.sh/do-not-disrupt: "true"
        poolwright.dev/marks: cordon,autoscaler-shield,karpenter-shield
    spec:
      taints:
      - effect: NoSchedule
        key: node.kubernetes.io/unschedulable
      unschedulable: true
  name: n-2
  uid: 9bc0d79b-a4ba-4c9b-8a40-4c307d27b00e
- bootID: abaeb9ca-206e-4d4c-b2a3-bdddd0d6c5a4
  marks:
    metadata:
      annotations:
        poolwright.dev/marks: outdated
    spec:
      taints:
      - effect: PreferNoSchedule
        key: poolwright.dev/outdated
  name: n-3
  uid: fcea008f-1bf2-4892-8bb3-8ca632c95e0c
- bootID: 67bb43b9-0c17-44c0-a25a-dcd2ffac5a00
  marks:
    metadata:
      annotations:
        poolwright.dev/marks: outdated
    spec:
      taints:
      - effect: PreferNoSchedule
        key: poolwright.dev/outdated
  name: n-4
  uid: 7d6d442a-ad6e-4fda-876a-468130479274
record:
  binaryData:
    members.json.gz: H4sIAAAAAAAA/4SSPa/TMBSGd35FdGa7N/6Ik3hmYWcCMdjxya11UzuKHcql6n9HLgNJoWWKjvy8R3kfnQuc8GRxSaC/XiCYE4KGQBkQ+BlDGcqHGiAQovvzOB9NKpMrEIGUzZLRgQZec0UZp4J95lw3Uovm0AjVN13HxRcg4Bbjw2O0VbVoO84Kus7OPN6qOlF3rP+9FYN7BrKaSdYXMC/voBkBi2NcEPQFVl+CbGC2aZWgFm1PZVMjtYO0VPVd3UvhLEcOBGyM+dPHwpteKNf0lLWDoVLJjtrBKTqMzagYl33djnC9ko1UfifVbqXyrdSiyIfX/4ptmVQd463aNsPvfsg+hnSbJmNxSqWnxWwOb6vFJWDGdPDxxSzDETSYk1OylPubiAk0TD6sP4DA0/D+8RhT3hV/snaOcQIN57i8lUMkkOMcp/j6fvcve3d7t+LO7bB1KzZuZwyuqN2l5bNzl/9KfyNwNj7fxJaCGlgVx4pVc3SpmnDMunI4mnXKL2e0lFU+VSnHeb7Frx9+BQAA//9blvZMeQMAAA==
  data:
    rollout.json: |-
      {
        "title": "rolling pool=workers on sandbox",
        "kind": "update",
        "targets": [
          "pool=workers"
        ],
        "began": "2026-12-31T22:54:35.526783493Z",
        "runner": "runner/31619/qzej3rij6l",
        "seen": "2026-12-31T22:54:40.533099477Z",
        "budgets": [
          {
            "name": "pool=workers",
            "down": 1,
            "limit": 1
          }
        ],
        "expectedEnd": "2026-12-31T23:16:05.88555855Z"
      }
    steering.json: '{}'
    version: "1"
  metadata:
    labels:
      app.kubernetes.io/managed-by: poolwright
      poolwright.dev/rollout: ebf224c1ca
    name: poolwright-rollout-ebf224c1ca
    namespace: kube-system
