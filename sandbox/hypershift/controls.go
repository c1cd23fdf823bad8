package hypershift

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"
)

// Counts is what the controllers have done and seen.
type Counts struct {
	Pools, Created int
	// Removed counts the Machines that a shrink, a rollout of HyperShift's or a pool's deletion took,
	// and Deleted those that someone else deleted.
	Removed, Deleted int
	// Peak is the most Machines that one pool has had.
	Peak int
}

// Machine is a Machine as it is.
type Machine struct {
	Name, Node, InstanceType, Version, Reservation string
	Outdated                                       bool
}

// Counts returns what has been done so far.
func (c *Cluster) Counts() Counts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts
}

// Undrained names the pods that were on a Machine when its deletion began.
func (c *Cluster) Undrained() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.undrained)
}

// Refusals holds EC2's answers to the launches that it has refused.
func (c *Cluster) Refusals() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.refusals)
}

// Machines returns a pool's Machines, the oldest first, and whether the controllers know the pool.
func (c *Cluster) Machines(name string) (machines []Machine, exists bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.pools[name]
	if p == nil {
		return nil, false
	}
	for _, m := range p.machines {
		machines = append(machines, Machine{m.name, m.node, m.InstanceType, m.version, m.Placement.CapacityReservation.ID, m.template != p.newest().template})
	}
	return machines, true
}

// Autoscale plays the cluster autoscaler, which sizes a pool's MachineDeployment within its bounds.
func (c *Cluster) Autoscale(name string, replicas int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pools[name].replicas = replicas
}

// Doom makes each instance that is launched from now on die before its Node registers.
func (c *Cluster) Doom() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.doomed = true
}

// NodePool reads a NodePool.
func (c *Cluster) NodePool(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	return c.resource("NodePool").Get(ctx, name, metav1.GetOptions{})
}

// AddPool creates a NodePool as hcp does, and waits for its nodes. An outdated one has the older
// release on its nodes, and the strategy OnDelete, under which they keep it.
func (c *Cluster) AddPool(ctx context.Context, name string, replicas int, outdated bool) error {
	release, management := c.config.Version, object{"upgradeType": "Replace"}
	if outdated {
		release, management["replace"] = OlderVersion, object{"strategy": "OnDelete"}
	}
	_, err := c.create(ctx, "NodePool", object{"name": name}, object{
		"clusterName": c.config.Name, "replicas": replicas, "release": object{"image": Image(release)}, "management": management,
		"platform": object{"type": "AWS", "aws": object{
			"instanceType": "m5.large", "instanceProfile": c.InfraID() + "-worker", "subnet": object{"id": c.Subnet()}, "rootVolume": object{"size": 120, "type": "gp3"},
		}},
	})
	if err == nil {
		err = c.Settle(ctx, name)
	}
	if err != nil || !outdated {
		return err
	}
	if err := c.EditPool(ctx, name, fmt.Sprintf("spec: {release: {image: %q}}", Image(c.config.Version))); err != nil {
		return err
	}
	return c.Settle(ctx, name)
}

// EditPool changes a NodePool as another user would, with a merge patch in YAML.
func (c *Cluster) EditPool(ctx context.Context, name, patch string) error {
	text, err := yaml.YAMLToJSON([]byte(patch))
	if err == nil {
		_, err = c.resource("NodePool").Patch(ctx, name, types.MergePatchType, text, metav1.PatchOptions{FieldValidation: metav1.FieldValidationStrict})
	}
	return err
}

// Settle waits until a NodePool's present spec has been acted on, and it has as many running machines as it asks for.
func (c *Cluster) Settle(ctx context.Context, name string) error {
	n, err := c.NodePool(ctx, name)
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, tick, time.Minute, true, func(context.Context) (bool, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		p := c.pools[name]
		return p != nil && p.accepted != nil && p.accepted.Metadata.Generation >= n.GetGeneration() && len(p.machines) == p.replicas &&
			p.count(nil, func(m *instance) bool { return m.stage == running && !m.deleting }) == p.replicas, c.failure
	})
}
