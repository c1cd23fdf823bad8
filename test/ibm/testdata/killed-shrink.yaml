# What the first release left when it was killed: its record, and its marks on the Nodes.
nodes:
- bootID: d5839a92-a579-4b22-aaa6-969c2f22e7b2
  marks:
    metadata:
      annotations:
        poolwright.dev/marks: cordon,leaving
    spec:
      taints:
      - effect: NoSchedule
        key: poolwright.dev/leaving
      - effect: NoSchedule
        key: node.kubernetes.io/unschedulable
      unschedulable: true
  name: 10.94.0.6
  uid: e531a683-45da-4825-aaf6-8f6e7776f7a5
- bootID: 29e3228b-6382-4ae7-be60-0b971f1304bd
  marks:
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
        karpenter.sh/do-not-disrupt: "true"
        poolwright.dev/marks: cordon,leaving,autoscaler-shield,karpenter-shield
    spec:
      taints:
      - effect: NoSchedule
        key: poolwright.dev/leaving
      - effect: NoSchedule
        key: node.kubernetes.io/unschedulable
      unschedulable: true
  name: 10.94.0.7
  uid: 68eb190e-853b-491f-8dd6-ca63183b41c5
- bootID: 856cb148-9363-4f18-86ac-2dc10ab4dd8c
  marks:
    metadata:
      annotations:
        poolwright.dev/marks: leaving
    spec:
      taints:
      - effect: NoSchedule
        key: poolwright.dev/leaving
  name: 10.94.0.8
  uid: 2a93e02a-b07c-4bc5-aa14-b5cc17292526
record:
  binaryData:
    members.json.gz: H4sIAAAAAAAA/6RVwXKjOhC8v6+g5owICAy2vuOdNpVKCTQ2qoBGK4k42ZT/fQsnqU1sjEnim6Gnpe6eGV6gx75G50HcvoCRPYKALE02RZImJcTwh8z4aPDM0xBalkEMhtQprJdNq4/Ih6FG1uS14k263axz3qgKiyxfMetIsT3WLH395RDDztFgQcBkAa+K30Wpbj4dblvpx3PUeLEYfJAuoAIBPOUlyzjLs/85F6tc5Kskr4qCr6rN+hfEoJzU5jJ0XRVlvtmUI3SwSs6wfoSiUcuAwT2DyA7xmc3VMpurb9pc/Mzm0TRtdtetPtcaAz7qJmgy/vivkzV2HsQL1BhkMkpwBgP6RNONdE0LAmSvyvHGEwjyIKDTZniCGLZSd4NDpqiX2iQTcIc7TeaDqYuqpoLQdc+ajgZ1gtVS+tHuR63QgYAdnwObgM7Ijml7EuqlirewWXi245XqJ54UT1k5UzEl+RJ2T+4BHdPqy810hdESda+0c922kOdtVPZYXy94ROdf5RcJz5Iivc9WRXpPFo1v9TbMMEylPtuen1+25MPEUM+07zjbZw3igzTNVN6BLHW0e14Q9wXoucDDxCZaL9tE629uotWPNpFFo8ZFdLiLYS91OC6Sf3YLyCLaRllkSfmow20QkcKtHLpw41uyLIu0j3wga48sMTwY2hsQt9cUvLG8q3jvjeUV/HrFyWfxawP5lQTuDv/9DQAA//+RiWrJ9AcAAA==
  data:
    rollout.json: |-
      {
        "title": "draining nodes of web on prod",
        "kind": "remove",
        "targets": [
          "web"
        ],
        "began": "2026-12-31T22:53:35.361441791Z",
        "runner": "runner/30703/hivv536tz3",
        "seen": "2026-12-31T22:53:39.480587835Z",
        "budgets": [
          {
            "name": "web",
            "down": 1,
            "limit": 1
          }
        ],
        "expectedEnd": "2026-12-31T22:54:35.575837253Z"
      }
    steering.json: '{}'
    version: "1"
  metadata:
    labels:
      app.kubernetes.io/managed-by: poolwright
      poolwright.dev/rollout: fe85ef25d4
    name: poolwright-rollout-fe85ef25d4
    namespace: kube-system
