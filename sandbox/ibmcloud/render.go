package ibmcloud

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

const subnetCIDR = "10.0.0.0/8"

func clusterV2(c *Cluster) object {
	kind, zones := "kubernetes", []string{}
	if c.spec.OpenShift {
		kind = "openshift"
	}
	for _, zone := range c.spec.Provider.zones() {
		if slices.ContainsFunc(c.pools, func(p *Pool) bool { return !p.removed && p.zone(zone) != nil }) {
			zones = append(zones, zone)
		}
	}
	cluster := object{
		"id": c.id, "name": c.spec.Name, "region": region, "resourceGroup": c.spec.ResourceGroup, "provider": c.spec.Provider,
		"type": kind, "state": healthNormal, "status": "All Workers Normal", "createdDate": c.created.Format(timeLayout),
		"masterKubeVersion": c.master.String(), "targetVersion": c.master.String(), "masterURL": c.masterURL(), "crn": c.crn(),
		"workerCount": c.sum((*Pool).size), "workerZones": zones, "supportedOperatingSystems": c.operatingSystems(),
		"lifecycle": object{"masterState": stateDeployed, "masterHealth": healthNormal, "masterStatus": "Ready"},
	}
	if c.spec.Provider == VPC {
		cluster["vpcs"] = []string{c.vpcID()}
	}
	return cluster
}

func (p *Pool) allLabels() map[string]string {
	labels := map[string]string{poolIDLabel: p.ID}
	maps.Copy(labels, p.Labels)
	return labels
}

// listedIn lags behind the pool's size, whereas isBalanced does not.
func (c *Cluster) listedIn(p *Pool, zone string) int {
	return len(slices.DeleteFunc(c.staying(p, zone), func(w *worker) bool { return !w.listed }))
}

func (p *Pool) balanced() bool {
	return !slices.ContainsFunc(p.Zones, func(z Zone) bool { return z.Unbalanced })
}

func poolV1(c *Cluster, p *Pool) object {
	zones := []object{}
	for _, z := range p.Zones {
		zones = append(zones, object{"id": z.Name, "privateVlan": z.PrivateVLAN, "publicVlan": z.PublicVLAN, "workerCount": c.listedIn(p, z.Name)})
	}
	return object{
		"id": p.ID, "name": p.Name, "machineType": p.Flavor, "sizePerZone": p.SizePerZone, "isolation": p.Isolation, "region": region,
		"labels": p.allLabels(), "entitlement": p.Entitlement, "operatingSystem": p.OperatingSystem, "zones": zones,
		"state": c.poolState(p), "isBalanced": p.balanced(), "autoscaleEnabled": p.Autoscaled,
	}
}

func poolV2(c *Cluster, p *Pool) object {
	zones := []object{}
	for _, z := range p.Zones {
		zone := object{"id": z.Name, "workerCount": c.listedIn(p, z.Name), "autobalanceEnabled": !z.Unbalanced, "messages": nil}
		if c.quirks.ZoneMessage != "" {
			zone["messages"] = []string{fmt.Sprintf("[%s] %s", time.Now().UTC().Format(timeLayout), c.quirks.ZoneMessage)}
		}
		if c.spec.Provider == VPC {
			zone["subnets"] = []object{{"id": z.Subnet, "primary": true}}
		}
		zones = append(zones, zone)
	}
	pool := object{
		"id": p.ID, "poolName": p.Name, "flavor": p.Flavor, "labels": p.allLabels(), "taints": nil, "workerCount": p.SizePerZone,
		"isolation": p.Isolation, "provider": c.spec.Provider, "isBalanced": p.balanced(), "autoscaleEnabled": p.Autoscaled,
		"operatingSystem": p.OperatingSystem, "zones": zones, "lifecycle": object{"desiredState": "active", "actualState": ""},
	}
	if p.removed {
		pool["lifecycle"] = object{"desiredState": stateDeleted, "actualState": c.poolState(p)}
	}
	if len(p.Taints) > 0 {
		pool["taints"] = p.Taints
	}
	if c.spec.OpenShift {
		pool["openshiftLicense"] = cmp.Or(p.Entitlement, "worker_plan_ocp")
	}
	if c.spec.Provider == VPC {
		pool["vpcID"] = c.vpcID()
	}
	if p.SecondaryStorage != "" {
		pool["secondaryStorageOption"] = object{"name": p.SecondaryStorage}
	}
	return pool
}

func (w *worker) healthMessage() string {
	return map[string]string{healthNormal: "Ready", healthCritical: "NotReady"}[w.health]
}

func (w *worker) visibleAddress() string {
	if w.state == stateProvisionPending {
		return ""
	}
	return w.address
}

func workerV1(w *worker) object {
	state, running := w.state, w.actual.String()
	if state == stateDeployed {
		state = w.health
	}
	if w.actual != w.desired {
		running = fmt.Sprintf("%s --> %s (pending)", running, w.desired)
	}
	return object{
		"id": w.id, "poolid": w.pool.ID, "poolName": w.pool.Name, "location": w.zone, "machineType": w.pool.Flavor,
		"privateIP": w.visibleAddress(), "state": state, "status": w.healthMessage(), "kubeVersion": running,
		"targetVersion": w.cluster.target().String(), "pendingOperation": w.operation, "errorMessage": w.message,
	}
}

func workerV2(w *worker) object {
	desiredState, reason := stateDeployed, ""
	if w.leaving() {
		desiredState, reason = stateDeleted, "user"
	}
	rendered := object{
		"id": w.id, "poolID": w.pool.ID, "poolName": w.pool.Name, "flavor": w.pool.Flavor, "location": w.zone, "provider": w.cluster.spec.Provider,
		"lifecycle": object{
			"desiredState": desiredState, "actualState": w.state, "pendingOperation": w.operation, "reasonForDelete": reason,
			"message": w.message, "messageDetails": "", "desiredOperatingSystem": cmp.Or(w.os, w.pool.OperatingSystem), "actualOperatingSystem": w.os,
		},
		"health":      object{"state": w.health, "message": w.healthMessage()},
		"kubeVersion": object{"actual": w.actual.String(), "desired": w.desired.String(), "target": w.cluster.target().String()},
	}
	if zone := w.pool.zone(w.zone); zone != nil && w.cluster.spec.Provider == VPC {
		rendered["networkInterfaces"] = []object{{"subnetID": zone.Subnet, "ipAddress": w.visibleAddress(), "cidr": subnetCIDR, "primary": true}}
	}
	return rendered
}
