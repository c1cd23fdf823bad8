package ibm

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/progress"
)

// object is a request's body.
type object = map[string]any

// Apply implements pool.Cluster.
func (c *cluster) Apply(ctx context.Context, step pool.Step, desired pool.Desired, observed *pool.Observed, _ progress.Sink) error {
	post := func(route string, body object) error {
		body["cluster"], body["workerpool"] = c.ID, observed.ID
		return c.client.write(ctx, http.MethodPost, route, body)
	}
	switch step.Kind {
	case pool.Create:
		return c.create(ctx, desired)
	case pool.SetTaints:
		return post("/v2/setWorkerPoolTaints", object{"taints": taintsToSend(desired.Taints)})
	case pool.SetLabels, pool.Configure:
		// Deletion protection, the one setting that can change, is a label.
		return post("/v2/setWorkerPoolLabels", object{"labels": labelsToSend(desired.Labels, desired.Protected)})
	case addZone:
		return c.addZone(ctx, observed.ID, desired.Zone(step.Zone))
	case pool.Resize:
		if desired.PerZone == observed.PerZone {
			return post("/v2/rebalanceWorkerPool", object{})
		}
		return post("/v2/resizeWorkerPool", object{"size": desired.PerZone})
	case removeZone:
		return post("/v2/removeWorkerPoolZone", object{"zone": step.Zone})
	case pool.Delete:
		return post("/v2/removeWorkerPool", object{})
	default:
		return fmt.Errorf("IBM Cloud has no call to %s", step.Summary)
	}
}

// create makes the pool with no zones, and so with no workers: IBM takes no taints at creation.
func (c *cluster) create(ctx context.Context, desired pool.Desired) error {
	spec := desired.Pool.Spec.IBM
	body := object{"name": desired.Name, "labels": labelsToSend(desired.Labels, desired.Protected), "zones": []object{}}
	optional := map[string]string{"operatingSystem": spec.OperatingSystem, "entitlement": spec.Entitlement, "secondaryStorageOption": spec.SecondaryStorage}
	for field, value := range optional {
		if value != "" {
			body[field] = value
		}
	}
	if c.classic() {
		body["machineType"], body["sizePerZone"] = strings.TrimSuffix(spec.Flavor, encryptedSuffix), desired.PerZone
		body["isolation"], body["diskEncryption"] = cmp.Or(spec.Isolation, "public"), spec.DiskEncryption == nil || *spec.DiskEncryption
		return c.client.write(ctx, http.MethodPost, path("v1", "clusters", c.ID, "workerpools"), body)
	}
	body["cluster"], body["vpcID"] = c.ID, pool.ValueOf(desired.Settings, vpcField)
	body["flavor"], body["workerCount"] = spec.Flavor, desired.PerZone
	if len(spec.SecurityGroups) > 0 {
		body["securityGroupIDs"] = spec.SecurityGroups
	}
	return c.client.write(ctx, http.MethodPost, "/v2/vpc/createWorkerPool", body)
}

func (c *cluster) addZone(ctx context.Context, poolID string, zone *pool.Zone) error {
	if c.classic() {
		body := classicZone{zone.Name, pool.ValueOf(zone.Settings, privateVLANField), pool.ValueOf(zone.Settings, publicVLANField)}
		return c.client.write(ctx, http.MethodPost, path("v1", "clusters", c.ID, "workerpools", poolID, "zones"), body)
	}
	body := object{"cluster": c.ID, "workerPoolID": poolID, "id": zone.Name, "subnetID": pool.ValueOf(zone.Settings, subnetField)}
	return c.client.write(ctx, http.MethodPost, "/v2/vpc/createWorkerPoolZone", body)
}
