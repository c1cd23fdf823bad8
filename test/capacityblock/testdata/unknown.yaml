# A purchase record as the first release wrote it.
record:
  data:
    purchase.json: |-
      {
        "kind": "block",
        "request": "first-run",
        "pool": "team1/ml/gpu",
        "region": "us-east-1",
        "offering": {
          "id": "cb-06c03ffa35137660e",
          "instanceType": "p4d.24xlarge",
          "count": 1,
          "zone": "us-east-1a",
          "start": "2027-01-03T11:30:00Z",
          "end": "2027-01-04T11:30:00Z",
          "fee": {
            "amount": "283.20",
            "currency": "USD"
          }
        },
        "outcome": "unknown",
        "attempt": "MP2OVD22MRKDBDWWSWSKU3XZN5",
        "began": "2026-12-31T22:53:51Z"
      }
    version: "1"
  metadata:
    labels:
      poolwright.dev/purchase: block
    name: poolwright-block-486e135495bdb1424a50
    namespace: team1
