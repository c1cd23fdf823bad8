package ibm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"poolwright.dev/poolwright/internal/pool"
)

// findFlavor checks that a zone offers a flavor, which also checks that the zone exists.
func (c *cluster) findFlavor(ctx context.Context, name, zone string) (flavorReply, error) {
	route := query("/v2/getFlavors", "provider", vpcInfrastructure, "zone", zone)
	if c.classic() {
		route = path("v1", "datacenters", zone, "machine-types")
	}
	flavors, err := c.flavors.read(ctx, c.client, route)
	switch {
	case err != nil && !errors.Is(err, pool.ErrTransient) && ctx.Err() == nil:
		return flavorReply{}, fmt.Errorf("spec.ibm.zones: %q: %w; see ibmcloud ks zone ls --provider %s", zone, err, c.Provider)
	case err != nil:
		return flavorReply{}, err
	}
	name = strings.TrimSuffix(name, encryptedSuffix)
	var offered []string
	for _, flavor := range flavors {
		plain, usable := strings.TrimSuffix(flavor.Name, encryptedSuffix), !flavor.NoOpenShift || !c.openShift()
		switch {
		case plain == name && usable:
			return flavor, nil
		case plain == name:
			return flavor, fmt.Errorf("spec.ibm.flavor: %s cannot run OpenShift; choose a larger one", name)
		case usable && !flavor.Deprecated:
			offered = append(offered, plain)
		}
	}
	if len(offered) == 0 {
		return flavorReply{}, fmt.Errorf("spec.ibm.zones: %q offers no flavors; see ibmcloud ks zone ls --provider %s", zone, c.Provider)
	}
	return flavorReply{}, fmt.Errorf("spec.ibm.flavor: zone %s does not offer %q; the nearest there are %s", zone, name, strings.Join(nearFlavors(name, offered), ", "))
}

// nearFlavors returns the few flavors most like a name, which reads family.size.accelerator.
func nearFlavors(name string, offered []string) []string {
	const most = 3
	wanted := strings.Split(strings.ToLower(name), ".")
	likeness := func(flavor string) (score int) {
		for i, part := range strings.Split(flavor, ".") {
			if slices.Contains(wanted, part) {
				score += 2
			}
			if i < len(wanted) {
				score += sharedPrefix(part, wanted[i])
			}
		}
		return score
	}
	slices.SortFunc(offered, func(a, b string) int { return cmp.Or(cmp.Compare(likeness(b), likeness(a)), strings.Compare(a, b)) })
	offered = slices.Compact(offered)
	return offered[:min(len(offered), most)]
}

func sharedPrefix(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
