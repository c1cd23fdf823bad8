# A rollout record as the first release wrote it, with its blockers in the header. It never changes.
# n-1 and n-2 are done, and n-3 was cordoned by someone else.
apiVersion: v1
binaryData:
  members.json.gz: H4sIAAAAAAAA/5TQvY7bMAzA8b2PwdksRIn6oOcu3Tu16EBJdJshduDkhjbwuxfuUiPAXXqTQOhPDr87nO1cbb3C+O0Os54NRpiRYIDfy7wP+4MKA8xL//d5+anXfep7NMD1puvNOozgnU9IHgN98W4kHr37mEg4psj5KwzQVz3Nr6fsHfmUZE9fLl1fv5q5iGemv1dt7m+GTCWEPbytv2CkAapNy2ow3uHltC8SJxdq85ipVuTYC4rWilEdBQspShcYoC7L7fMnGKFymzTShIFbQfa9ok5TRTPxsWm1lhm2bTig+gfUekT170XNKYsEJ/+BWpjJOU70HFUiUUyl8DPUPcw+pfIWqisWizXGoKrIIg2lV8Geu6q5InmKR9ScWi4leiyT68i9KhYlRgtUWXIqYXpEDQ+o7YgaDqgXm/tp/gHb9+3DnwAAAP//xuN+w/YCAAA=
data:
  rollout.json: |-
    {
      "title": "rolling pool=workers on sandbox",
      "kind": "update",
      "targets": [
        "pool=workers"
      ],
      "began": "2026-12-31T20:14:20.609837029Z",
      "verdict": {
        "outcome": "blocked",
        "blockers": [
          {
            "reason": "CordonedByOthers",
            "kind": "Node",
            "object": "n-3",
            "nodes": [
              "n-3"
            ],
            "message": "someone else cordoned node n-3, so it may be in quarantine",
            "remedy": "uncordon it, or pass --include-cordoned to roll it and leave it cordoned"
          }
        ]
      },
      "runner": "vm/12907/22pnpyyqhw",
      "seen": "2026-12-31T20:14:22.993555874Z",
      "budgets": [
        {
          "name": "pool=workers",
          "down": 1,
          "limit": 2
        }
      ]
    }
  steering.json: '{}'
  version: "1"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: poolwright
    poolwright.dev/rollout: ebf224c1ca
  name: poolwright-rollout-ebf224c1ca
  namespace: kube-system
