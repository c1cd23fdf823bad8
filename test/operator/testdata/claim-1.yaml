# A claim of format 1, which every later release must open. CLUSTER stands for the cluster's id.
apiVersion: v1
kind: ConfigMap
metadata:
  name: poolwright-claim-5d41402abc4b2a76
  namespace: kube-system
  labels: {app.kubernetes.io/managed-by: poolwright, poolwright.dev/claim: "true"}
data:
  version: "1"
  claim.json: '{"cluster":"CLUSTER","pool":"default","holder":{"home":"0b0e9c1c-6f0d-4a55-9d43-5f1b8e7a2c10","namespace":"platform","name":"general"}}'
