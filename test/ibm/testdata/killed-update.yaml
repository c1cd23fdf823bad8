# What the first release left when it was killed: its record, and its marks on the Nodes.
nodes:
- bootID: f3d721c1-228f-4e07-8962-6282caf8ba94
  marks:
    metadata: {}
    spec: {}
  name: 10.94.0.6
  uid: 27788bf4-8082-4b39-b26f-cceed9c24ec2
- bootID: 7d57e1f7-8e9f-4247-820a-14d9e7910205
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
  uid: c9b73dea-3602-4e6e-bd99-c7cfa008b7b4
- bootID: 322061f8-c65b-4324-adca-4a3a60c62f99
  marks:
    metadata:
      annotations:
        poolwright.dev/marks: outdated
    spec:
      taints:
      - effect: PreferNoSchedule
        key: poolwright.dev/outdated
  name: 10.94.0.8
  uid: 155774cf-5013-4f28-aecf-ec30f739fd99
record:
  binaryData:
    members.json.gz: H4sIAAAAAAAA/5yVS2/jNhDH7/0UwpxFRXzoeVtgC7RA0UOx6KGLRcCXYiIyKZCU7TTIdy+oZNFdx7Yc+2b6/x8O5zczfoat3grtA/Rfn8HyrYYecFl0rCiLGnL419l0pPiICeRgnTpWbLncmEX0OAuNJBWKyHLoWkqkajTDtEKTdwrttUDl64dCDg/ezRP0cNJwqHbqEA533++dNjwseaR0cgiR+6gV9EBKUiNMEMVfCOkr2hNSsLauK1w29T+Qg/Lc2LPSCuO2Y6TGSTpPip+PWmNCWlpVLEm1VWeFLalYzRq8XB/9E/Q4B6EH5zX0zzCbxdg0bSsGhtqyJYgJ2iFB6gFJqbXqJGFapncL5+Lvn1PFKes6ziiinSSIsbpDrZQCMcYIrilXrCshh532wTgLPbCC4IKV97hi5b2btA0bM8Tsr18///bpy313XzN4ecnfMW9WmTc3Mmc3M08EjX1Y5d7ShmJKO/Zj4fXOyGicDcu3kQs9hoRB6MiLlL23OupQGHfHvdxAD3yr6pTsCYUL0MNo7HyAHAZuxtlrpNyWG1uckHv98ApjDii4OW6uch2V34gtkqOb1ZHMcB5SkXdGaQ89BDfEkT9pf8ljo/aWj8hMR0TPOd5Io/g0paQElQU74PqC49Sjz2n3zj9qj5aJ+FgnrUScnBtfw15qtSvjvI3IXot1w9oAXohwxP1ib/7848aFeGKOL/Rumul3vREit/IU6smbHY/67z8+/ZlGj3RdWeJ0PovRyB+Pl8yjm9zoHp6uaIwz0p9KcWpNtatrqr1xTVW3rqlJW5W21Mu3HPbcxGXL/I+jB5y5IcPZ5FTIRj3EPlN64PMY78LGTQhnJmQhumlaouTwaN3eQv91Lfm3KN8fgN/IX+8g646j/+6PzepHiv/t5Zf/AgAA//+5/V7QlAgAAA==
  data:
    rollout.json: |-
      {
        "title": "rolling web on prod",
        "kind": "update",
        "targets": [
          "web"
        ],
        "began": "2026-12-31T22:53:22.481582382Z",
        "runner": "runner/30703/pxalvvsrg7",
        "seen": "2026-12-31T22:53:26.876121353Z",
        "budgets": [
          {
            "name": "web",
            "down": 1,
            "limit": 1
          }
        ],
        "expectedEnd": "2026-12-31T23:09:22.717586476Z"
      }
    steering.json: '{}'
    version: "1"
  metadata:
    labels:
      app.kubernetes.io/managed-by: poolwright
      poolwright.dev/rollout: f7cc60e1b6
    name: poolwright-rollout-f7cc60e1b6
    namespace: kube-system
