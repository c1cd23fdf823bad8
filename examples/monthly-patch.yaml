# Patches the workers of three clusters on the first of each month. `poolwright roll -f` runs it now, and
# the operator runs it on its schedule.
apiVersion: poolwright.dev/v1alpha1
kind: Rollout
metadata:
  name: monthly-patch
  namespace: poolwright-system # the command line and the operator then share its runs
spec:
  selector: node-role.kubernetes.io/worker
  update:
    packages: true # and a reboot where one is required
  schedule: {cron: "0 22 1 * *", timeZone: Europe/Berlin}
  policy:
    maxUnavailable: 20%
    canary: {nodes: 1, soak: 10m}
    gates: # each cluster's own Service is asked
    - alerts: {url: "http://prometheus.monitoring.svc:9090", ignore: [Watchdog]}
  waves: # the clusters are kubeconfig contexts
  - {name: staging, clusters: [staging], soak: 24h}
  - {name: production, clusters: [prod-eu, prod-us], maxClusters: 2, approval: true}
