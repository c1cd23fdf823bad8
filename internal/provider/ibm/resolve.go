package ibm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

const (
	rhcos             = "RHCOS"
	maxRHCOSPoolZones = 12
)

// Resolve implements pool.Cluster.
func (c *cluster) Resolve(ctx context.Context, p *v1alpha1.Pool, pools []*pool.Observed) (pool.Desired, error) {
	spec, name := p.Spec.IBM, p.ProviderPoolName()
	observed := pool.Find(pools, name).UnlessDeleting()
	if err := cmp.Or(c.checkFields(&p.Spec), c.checkSystem(spec, observed, pools)); err != nil {
		return pool.Desired{}, err
	}
	desired := pool.Desired{Shape: shapeOf(name, &p.Spec), Pool: p, Accelerated: strings.HasPrefix(spec.Flavor, "gx") || strings.HasPrefix(spec.Flavor, "mg")}
	desired.Labels = withSwitches(desired.Labels, observed)
	var vpc resourceReply
	if !c.classic() {
		var err error
		if vpc, err = c.findVPC(ctx, spec.VPC); err != nil {
			return desired, err
		}
		desired.Settings = withResource(desired.Settings, vpcField, vpc)
	}
	architecture := "amd64"
	for i, zone := range spec.Zones {
		if observed != nil && observed.Zone(zone.Name) != nil {
			if err := c.nameSubnet(ctx, vpc.ID, &desired.Zones[i], observed.Zone(zone.Name)); err != nil {
				return desired, err
			}
			continue
		}
		flavor, err := c.findFlavor(ctx, spec.Flavor, zone.Name)
		if err != nil {
			return desired, err
		}
		if flavor.Deprecated {
			desired.Warnings = []string{"IBM has deprecated flavor " + flavor.Name}
		}
		architecture = cmp.Or(flavor.Architecture, architecture)
		if desired.Zones[i], err = c.findNetwork(ctx, vpc.ID, zone, pools); err != nil {
			return desired, err
		}
	}
	if observed != nil && len(spec.SecurityGroups) > 0 {
		desired.Warnings = append(desired.Warnings, "ibm.securityGroups counts only at creation, and is not compared: IBM does not report a pool's groups")
	}
	if len(spec.Zones) > 0 {
		desired.BornWith = c.bornWith(name, spec.Flavor, spec.Zones[0].Name, p.Spec.Labels)
		desired.BornWith[corev1.LabelArchStable] = architecture
	}
	return desired, nil
}

// checkFields refuses what only the other infrastructure takes, and what belongs to IBM.
func (c *cluster) checkFields(spec *v1alpha1.PoolSpec) error {
	ibm := spec.IBM
	inZone := func(has func(v1alpha1.IBMZone) bool) bool { return slices.ContainsFunc(ibm.Zones, has) }
	kind, misplaced := "a VPC", map[string]bool{
		"isolation": ibm.Isolation != "", "diskEncryption": ibm.DiskEncryption != nil,
		"zones[].privateVLAN": inZone(func(z v1alpha1.IBMZone) bool { return z.PrivateVLAN != "" }),
		"zones[].publicVLAN":  inZone(func(z v1alpha1.IBMZone) bool { return z.PublicVLAN != "" }),
	}
	if c.classic() {
		kind, misplaced = "a classic", map[string]bool{
			"vpc": ibm.VPC != "", "secondaryStorage": ibm.SecondaryStorage != "", "securityGroups": len(ibm.SecurityGroups) > 0,
			"zones[].subnet": inZone(func(z v1alpha1.IBMZone) bool { return z.Subnet != "" }),
		}
	}
	for _, field := range slices.Sorted(maps.Keys(misplaced)) {
		if misplaced[field] {
			return fmt.Errorf("spec.ibm.%s: %s is %s cluster, which has no such option; remove it", field, c.Name, kind)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Labels)) {
		if reserved(key) {
			return fmt.Errorf("spec.labels: %s is set for you and cannot be stated; remove it", key)
		}
	}
	if ibm.Entitlement != "" && !c.openShift() {
		return fmt.Errorf("spec.ibm.entitlement: %s is no OpenShift cluster; remove it", c.Name)
	}
	return nil
}

// checkSystem holds the limits that IBM would otherwise report with the pool half made.
func (c *cluster) checkSystem(spec *v1alpha1.IBMPool, observed *pool.Observed, pools []*pool.Observed) error {
	system, newZones := spec.OperatingSystem, len(spec.Zones)
	if observed != nil {
		system, newZones = observed.Spec.IBM.OperatingSystem, 0
		for _, zone := range spec.Zones {
			if observed.Zone(zone.Name) == nil {
				newZones++
			}
		}
	} else if system != "" && len(c.OperatingSystems) > 0 && !slices.Contains(c.OperatingSystems, system) {
		return fmt.Errorf("spec.ibm.operatingSystem: cluster %s does not support %q; use one of %s", c.Name, system, strings.Join(c.OperatingSystems, ", "))
	}
	pairs := newZones
	for _, other := range pools {
		if other.Spec.IBM.OperatingSystem == rhcos && !other.Deleting {
			pairs += len(other.Zones)
		}
	}
	if system == rhcos && newZones > 0 && pairs > maxRHCOSPoolZones {
		return fmt.Errorf("spec.ibm.zones: the cluster's RHCOS pools would have %d zones between them, and IBM allows %d; use fewer zones or pools", pairs, maxRHCOSPoolZones)
	}
	return nil
}

// memo holds, by route, the catalogue replies that many pools ask for.
type memo[T any] struct{ memory pool.Cache[string, []T] }

func (m *memo[T]) read(ctx context.Context, c client, route string) ([]T, error) {
	items, err := m.memory.Get(route, func() ([]T, error) { return read[[]T](ctx, c, route) })
	return slices.Clone(items), err
}
