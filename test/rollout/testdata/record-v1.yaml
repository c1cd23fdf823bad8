# A rollout record of format 1. Every later release must resume it, so it never changes.
# n-1 is done, n-2 has failed, and n-3 and n-4 are pending.
apiVersion: v1
kind: ConfigMap
metadata:
  name: poolwright-rollout-ebf224c1ca
  namespace: kube-system
  labels: {app.kubernetes.io/managed-by: poolwright, poolwright.dev/rollout: "ebf224c1ca"}
data:
  version: "1"
  steering.json: '{"skip":["n-4"]}'
  rollout.json: |
    {
      "title": "rolling pool=workers on sandbox",
      "kind": "update",
      "began": "2026-03-02T12:00:00Z",
      "verdict": {
        "outcome": "failed"
      },
      "runner": "laptop/4242/abcdefghij",
      "seen": "2026-03-02T12:07:00Z",
      "budgets": [
        {
          "name": "pool=workers",
          "down": 1,
          "limit": 1
        }
      ]
    }
binaryData:
  members.json.gz: H4sIAAAAAAACA4WRQWuEMBCF/4rMOYJGdwXPvfTeU0sP0cyuoZpIMnZbxP/eCQjNgt1CDnkzX4Z5LytMOHXoA7RvK1g1IbRg8xIEWKd/xTyoEJV2FlkGUp5Qc0EW8pwXVV7Il1K2RcHnlQHtlbFHQLkDy6zV4YR6B9Dqo/Zpb5P/hrZk7NP0ZJxlA42ADi/O854rLCY+vhgfiOnOOXp+4kK8wLaJxKtMvcrE60WZkVcQHFEI6hpLNGDWu2lSVmf4ZdhAdjM0ZJwHLSFrHkVz+i+a82Pnzd/OKwGj6nAM0fns3Mivb85/xH/dBAw48jzyC8YkqB9wl3c5VGkOVZLDzAsZe4U7uk7p+oh+334AOx1pVF0CAAA=
