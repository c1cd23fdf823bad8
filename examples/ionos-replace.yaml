# Moves the pool of ionos.yaml to bigger nodes. This file then takes the place of that one.
apiVersion: poolwright.dev/v1alpha1
kind: Pool
metadata:
  name: workers-2
spec:
  replaces: workers
  autoscaling: {min: 2, max: 5}
  labels: {team: data}
  rollout: {maxUnavailable: 1} # also applies to the drain of the old pool
  ionos:
    cluster: production
    datacenter: frankfurt
    availabilityZone: AUTO
    coresCount: 8
    ramSize: 16384
    storageType: SSD
    storageSize: 100
    maintenanceWindow: {dayOfTheWeek: Sunday, time: "02:00:00Z"}
    lans:
    - lan: backend
      routes: [{network: 192.0.2.0/24, gatewayIp: 198.51.100.1}]
    publicIps:
      blocks: [{block: egress-2}] # both pools run for a while, so they cannot share addresses
