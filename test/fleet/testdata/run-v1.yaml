# A run whose first wave has passed, and whose second is approved.
apiVersion: v1
binaryData:
  members.json.gz: H4sIAAAAAAAA/6pWSlSyilYySrNISzUzTlSK1VFKAgkYp5pYWqaamyrF1nIBAgAA//8dNoOFJAAAAA==
data:
  cluster: a
  run.json: |-
    {
     "rollout": "patch",
     "number": 1,
     "update": "316c054ff05fcfb9",
     "spec": "8987da0c01c7edbb",
     "began": "2026-12-01T01:23:34.502263825Z",
     "by": "admin",
     "reason": "CVE-1",
     "seen": "2026-12-01T01:23:34.88905547Z",
     "waves": [
      {
       "name": "first",
       "clusters": [
        "a"
       ]
      },
      {
       "name": "second",
       "clusters": [
        "b"
       ],
       "approval": true
      }
     ],
     "rolled": {
      "a": "2026-12-01T01:23:34.832314654Z"
     },
     "approved": {
      "second": {
       "by": "admin",
       "at": "2026-12-01T01:23:34.889053477Z"
      }
     },
     "passed": {
      "first": "2026-12-01T01:23:34.839003467Z"
     }
    }
  version: "1"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/managed-by: poolwright
    poolwright.dev/run: "true"
  name: poolwright-run-a4895eb44a
  namespace: kube-system
