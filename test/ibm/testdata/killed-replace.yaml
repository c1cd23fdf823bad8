# What the first release left when it was killed: its record, and its marks on the Nodes.
nodes:
- bootID: c7f9f4f1-3410-4499-bd18-0106b7e05ed9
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
  name: 10.94.0.7
  uid: 0d374eb1-c777-4c3e-a6a6-cb8bafbcb8a1
- bootID: a85faeff-b01e-4490-83c5-ad900ea1c2b0
  marks:
    metadata:
      annotations:
        poolwright.dev/marks: outdated
    spec:
      taints:
      - effect: PreferNoSchedule
        key: poolwright.dev/outdated
  name: 10.94.0.8
  uid: 5d74ee30-6eb1-415d-91ea-4227f2b3332b
- bootID: 6f74f5ae-d772-4ee6-b919-e1bfbcecaf00
  marks:
    metadata: {}
    spec: {}
  name: 10.94.0.9
  uid: dfb8cff2-1c00-4c40-b7e3-70e588e90e47
record:
  binaryData:
    members.json.gz: H4sIAAAAAAAA/6xWS2/jLBTdf7/CumvjBvADe/vNYmY10syspqoqMDhBdcAC3KRT5b+PyEOjps6ranYx51w4nHOv/QpLtRTKeWjuX8HwpYIG8Cyr82yWlZDCH2vio9Ejb8ewQBhSMFYew5a8Xegt8mkUCrVUSNLOuppR0spK5ZgWaHBWopUSaLb7UUhh7uw4QAOThLXLZW5Wd282t2OQPCgJTXCjSmFYcB/3lfGgKfjA3XYVyIyUCBNE8S9CmoI2hGWsLFhOcE1/QwrScW1OQxllBaVlGaHjsN9zElqzosasYCRClZEngHVGZnWNZ3lZRWBwL9DgFITqrFPQvMKoI1FwKWpJMKo7ylBeYYx4XmOUC1pwJrHksoMUhLXh2xdooMxr2raSISI5QXlVcMQEKVBZVrLglRKkig49K+e1NdBAnhGc0foRF7R+tIMyfqG7kPz4+v/3n7BJwY9tq7y37iY3S9ik7xJUXZeg6oMJyj83QTEP2swvpKjOCKE5ZmwXjYON6lm3QVvjt/96LlTvo6lCBZ5FSc6ooHym7R137QIa4EtZRgUTCOuhgV6bcQ0pdFz3o1NI2iXXJpuAOzXfWXvQeRVryhgtlqjt7SiPsJpzH6//WUsVczEn58AmKGd4j/RwZPIpxt58FF6GeCSxJlm+xuUZxpTkU9iVdU/KoW133RauCxUHa/td2XPpu7LOvnVWSlwmXGrmMxWmXD8bz7eLC+vDRJOfiW/s9XcB8YGbdsrvYAfb2/nLFXafgL4XuJmYTOy6ycQ+OJmKT51MgzIyDqbNQworrsN2sPy7/gZwYrsEJ4OVPulVF5pEqo6PfbjzCzsgnGif+GCHYVslhSdjVwaa+0uK9lUOqg5ZuZ5BLjOOvghua9DbHLnlbfaw+e9vAAAA//8axGDvHQkAAA==
  data:
    rollout.json: |-
      {
        "title": "rolling web on prod",
        "kind": "update",
        "targets": [
          "web"
        ],
        "began": "2026-12-31T22:53:28.861860717Z",
        "runner": "runner/30703/tvxc2i42rh",
        "seen": "2026-12-31T22:53:33.258760806Z",
        "budgets": [
          {
            "name": "web",
            "down": 1,
            "limit": 1
          }
        ],
        "expectedEnd": "2026-12-31T23:09:29.065692228Z"
      }
    steering.json: '{}'
    version: "1"
  metadata:
    labels:
      app.kubernetes.io/managed-by: poolwright
      poolwright.dev/rollout: fdb06dafc2
    name: poolwright-rollout-fdb06dafc2
    namespace: kube-system
