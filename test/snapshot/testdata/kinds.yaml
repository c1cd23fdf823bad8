# One object of each kind that the generated cluster lacks. No snapshot may hold do-not-share.
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, namespace: default, annotations: {note: do-not-share}}
spec:
  suspend: true
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: do-not-share, args: [do-not-share]}]
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: backup
  namespace: default
  ownerReferences: [{apiVersion: example.com/v1, kind: Backup, name: nightly, uid: 5d0c1e52-0000-4000-8000-000000000001}]
spec:
  suspend: true
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: main, image: do-not-share}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: interceptor}
webhooks:
- name: evictions.example.com
  clientConfig: {service: {namespace: default, name: do-not-share, path: /do-not-share}}
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods/eviction]}]
  namespaceSelector: {matchLabels: {team: virtual}}
  sideEffects: None
  admissionReviewVersions: [v1]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: do-not-share}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: worker}
spec:
  drivers: [{name: block.example.com, nodeID: do-not-share, allocatable: {count: 25}}]
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec:
  selectors: [{cel: {expression: device.driver == "gpu.example.com"}}]
  config: [{opaque: {driver: gpu.example.com, parameters: {key: do-not-share}}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: worker-gpus}
spec:
  driver: gpu.example.com
  nodeName: worker
  pool: {name: worker, generation: 1, resourceSliceCount: 1}
  devices: [{name: gpu-0, attributes: {model: {string: large}}, capacity: {memory: {value: 80Gi}}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: shared, namespace: default}
spec:
  devices:
    requests: [{name: gpu, exactly: {deviceClassName: gpu}}]
    config: [{opaque: {driver: gpu.example.com, parameters: {key: do-not-share}}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: each, namespace: default}
spec:
  spec:
    devices:
      requests: [{name: gpu, exactly: {deviceClassName: gpu, count: 2}}]
