# With the operator and the chart's runOnNodes, this reboots the nodes that ask for it, at night.
apiVersion: poolwright.dev/v1alpha1
kind: Rollout
metadata:
  name: nightly-reboot
  namespace: poolwright-system
spec:
  update:
    reboot: IfRequired
  schedule: {cron: "0 2 * * *", timeZone: Europe/Berlin}
  policy:
    maxUnavailable: 1
    windows:
    - {start: "02:00", duration: 4h, timeZone: Europe/Berlin}
