package ionos

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider/management"
)

// object is a part of a NodePool.
type object = map[string]any

// revision turns a pool as it is into the pool as it is to be.
type revision func(properties) (properties, error)

// writeResource changes the pool's NodePool, or adopts the pool with a new one.
func (c *cluster) writeResource(ctx context.Context, live livePool, p *v1alpha1.Pool, observed *pool.Observed, revise revision) error {
	if name := resourceName(observed); name != "" {
		return c.editResource(ctx, name, live, p.Spec, revise)
	}
	next, err := revise(live.Properties)
	if err != nil {
		return err
	}
	// Only an upgrade pins the version, since a pin breaks once maintenance passes it.
	if next.K8sVersion == live.Properties.K8sVersion {
		next.K8sVersion = ""
	}
	return c.createResource(ctx, p, next, live.ID)
}

// createResource takes the id of the pool to adopt, or "".
func (c *cluster) createResource(ctx context.Context, p *v1alpha1.Pool, want properties, id string) error {
	forProvider := object{
		"clusterConfig": object{"clusterId": c.ID}, "datacenterConfig": object{"datacenterId": want.DatacenterID},
		"coresCount": want.CoresCount, "ramSize": want.RAMSize, "availabilityZone": want.AvailabilityZone,
		"storageType": want.StorageType, "storageSize": want.StorageSize,
	}
	set(forProvider, "cpuFamily", want.CPUFamily, want.CPUFamily != "")
	set(forProvider, "serverType", want.ServerType, want.ServerType != "")
	state(forProvider, properties{}, want)
	spec := object{"forProvider": forProvider, "providerConfigRef": object{"name": defaultProviderConfig}}
	statePolicies(spec, &p.Spec)

	// The kind is not namespaced, so the pools of all clusters share its names.
	name := cmp.Or(resourceOf(p.Spec.IONOS).Name, fmt.Sprintf("%.240s-%.8s", p.Name, c.ID))
	metadata := object{"name": name}
	set(metadata, "annotations", object{externalName: id}, id != "")
	body, _ := json.Marshal(object{"apiVersion": nodePoolAPI, "kind": "NodePool", "metadata": metadata, "spec": spec}) // it holds only plain values
	_, err := c.management.Send(ctx, management.Call{Method: http.MethodPost, Path: nodePools, Body: body})
	if apierrors.IsAlreadyExists(err) {
		// It may be that of a try whose reply was lost.
		return pool.Transient(fmt.Errorf("there is a NodePool %s already; if it is another pool's, set ionos.crossplane.name", name))
	}
	return err
}

// editResource also ends our own pause, and takes back what the resource asks in vain. The pool is at rest.
func (c *cluster) editResource(ctx context.Context, name string, live livePool, stated v1alpha1.PoolSpec, revise revision) error {
	defer c.writes.note(live.ID, nil)
	return c.management.edit(ctx, name, func(r *resource, draft *unstructured.Unstructured) error {
		now := (&entry{live: &live, resource: r}).properties()
		next, err := revise(now)
		spec, _ := draft.Object["spec"].(object)
		forProvider, found := spec["forProvider"].(object)
		if err != nil || !found {
			return cmp.Or(err, fmt.Errorf("NodePool %s has no forProvider; repair it", name))
		}
		if older(r.stated().K8sVersion, live.Properties.K8sVersion) {
			delete(forProvider, "k8sVersion")
		}
		state(forProvider, now, next)
		statePolicies(spec, &stated)
		unpause(r, draft)
		return nil
	})
}

// state writes what can change. It leaves the references of unchanged LANs and addresses as they are.
func state(forProvider object, now, next properties) {
	// Releases before 1.2.5 send the count even of an autoscaled pool, so it is always the live one.
	forProvider["name"], forProvider["nodeCount"] = next.Name, next.NodeCount
	set(forProvider, "labels", next.Labels, len(next.Labels) > 0)
	set(forProvider, "annotations", next.Annotations, len(next.Annotations) > 0)
	set(forProvider, "autoScaling", object{"maxNodeCount": next.Bounds.Max, "minNodeCount": next.Bounds.Min}, next.Bounds.on())
	if next.K8sVersion != now.K8sVersion {
		forProvider["k8sVersion"] = next.K8sVersion
	}
	if next.Window != now.Window {
		forProvider["maintenanceWindow"] = next.Window
	}
	if !slices.Equal(next.PublicIPs, now.PublicIPs) {
		set(forProvider, "publicIpsConfigs", object{"ips": next.PublicIPs}, len(next.PublicIPs) > 0)
	}
	if !slices.EqualFunc(next.LANs, now.LANs, lan.equal) {
		var lans []object
		for _, l := range next.LANs {
			// An omitted dhcp would be false.
			attachment := object{"lanConfig": object{"lanId": strconv.Itoa(int(l.ID))}, "dhcp": l.DHCP}
			set(attachment, "routes", l.Routes, len(l.Routes) > 0)
			lans = append(lans, attachment)
		}
		set(forProvider, "lans", lans, len(lans) > 0)
	}
}

func statePolicies(spec object, stated *v1alpha1.PoolSpec) {
	if stated.DeletionPolicy != "" {
		spec["deletionPolicy"] = stated.DeletionPolicy
	}
	if stated.IONOS == nil {
		return
	}
	if name := resourceOf(stated.IONOS).ProviderConfig; name != "" {
		spec["providerConfigRef"] = object{"name": name}
	}
}

func set[T any](in object, key string, value T, present bool) {
	if in[key] = value; !present {
		delete(in, key)
	}
}

// deleteResource has Crossplane delete the pool, or let go of it.
func (c *cluster) deleteResource(ctx context.Context, observed *pool.Observed, orphan bool) error {
	name := resourceName(observed)
	defer c.writes.note(observed.ID, nil)
	err := c.management.edit(ctx, name, func(r *resource, draft *unstructured.Unstructured) error {
		// A paused resource is never deleted. One that comes back with its old count would regrow the pool.
		if unpause(r, draft); r.suspended() {
			return unstructured.SetNestedField(draft.Object, int64(observed.PerZone), "spec", "forProvider", "nodeCount")
		}
		return nil
	})
	if err == nil && orphan {
		err = c.management.edit(ctx, name, func(_ *resource, draft *unstructured.Unstructured) error {
			return unstructured.SetNestedField(draft.Object, v1alpha1.OrphanPolicy, "spec", "deletionPolicy")
		})
	}
	if err == nil {
		_, err = c.management.Send(ctx, management.Call{Method: http.MethodDelete, Path: nodePools + "/" + name})
	}
	return management.IgnoreNotFound(err)
}
