package ionos

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/internal/pool"
)

// Resolve implements pool.Cluster.
func (c *cluster) Resolve(ctx context.Context, p *v1alpha1.Pool, pools []*pool.Observed) (pool.Desired, error) {
	name, spec := p.ProviderPoolName(), p.Spec.DeepCopy()
	observed := pool.Find(pools, name).UnlessDeleting()
	if id := spec.IONOS.ID; observed == nil && id != "" {
		return pool.Desired{}, fmt.Errorf("cluster %s has no pool with the id %s; to create a new one, remove ionos.id, or a NodePool's external name", c.name(), id)
	}
	if _, stated := spec.Labels[poolLabel]; stated {
		return pool.Desired{}, fmt.Errorf("spec.labels: %s is set for you and cannot be stated; remove it", poolLabel)
	}
	home, err := find(ctx, c.datacenters, "datacenter", spec.IONOS.Datacenter)
	if err != nil {
		return pool.Desired{}, fmt.Errorf("ionos.datacenter: %w", err)
	}
	spec.IONOS.Datacenter = home.ID
	if err := c.resolveLANs(ctx, spec.IONOS.LANs, home); err != nil {
		return pool.Desired{}, fmt.Errorf("ionos.lans: %w", err)
	}
	if err := c.resolveAddresses(ctx, name, spec, home, pools); err != nil {
		return pool.Desired{}, fmt.Errorf("ionos.publicIps: %w", err)
	}
	want := propertiesOf(name, spec)
	if observed == nil {
		err = cmp.Or(checkHardware(want, home), c.checkVersion(want.K8sVersion, nil))
	} else {
		err = c.fit(&want, spec.IONOS, observed)
	}
	if err != nil {
		return pool.Desired{}, err
	}
	c.desired.set(name, want)

	desired := pool.Desired{Shape: shapeOf(want), Pool: p, BornWith: bornWith(want), Forces: true}
	desired.Settings = slices.DeleteFunc(desired.Settings, func(s pool.Setting) bool { return s.Value == "" || observed == nil && s.Value == none })
	desired.Settings[0].Alias = home.Properties.Name
	if observed != nil {
		desired.Warnings = warningsOf(desired, observed)
	}
	if spec.IONOS.ThroughCrossplane() {
		err = delegate(&desired, observed)
	}
	return desired, err
}

func (c *cluster) resolveLANs(ctx context.Context, lans []v1alpha1.IONOSLAN, home item[datacenterProperties]) error {
	for i, stated := range lans {
		if stated.Datacenter != "" {
			if other, err := find(ctx, c.datacenters, "datacenter", stated.Datacenter); err != nil || other.ID != home.ID {
				return cmp.Or(err, fmt.Errorf("LAN %s lies in datacenter %s, and the pool in %s; use a LAN of the pool's own", stated.LAN, other.Properties.Name, home.Properties.Name))
			}
		}
		found, err := c.findLAN(ctx, home.ID, stated.LAN)
		if err != nil {
			return fmt.Errorf("in datacenter %s, %w", home.Properties.Name, err)
		}
		_, unnumbered := strconv.ParseInt(found.ID, 10, 32)
		switch {
		case found.Properties.Public || unnumbered != nil:
			return fmt.Errorf("LAN %s is public, and nodes join only private ones; use another", stated.LAN)
		case slices.ContainsFunc(lans[:i], func(l v1alpha1.IONOSLAN) bool { return l.LAN == found.ID }):
			return fmt.Errorf("LAN %s is named twice; keep one", stated.LAN)
		}
		lans[i].LAN = found.ID
	}
	return nil
}

func checkHardware(want properties, home item[datacenterProperties]) error {
	var families []string
	var cores, ram int32
	for _, offered := range home.Properties.CPUArchitecture {
		if families = append(families, offered.CPUFamily); want.CPUFamily == "" || want.CPUFamily == offered.CPUFamily {
			cores, ram = max(cores, offered.MaxCores), max(ram, offered.MaxRAM)
		}
	}
	switch place := "datacenter " + home.Properties.Name; {
	case want.CPUFamily != "" && len(families) > 0 && !slices.Contains(families, want.CPUFamily):
		return fmt.Errorf("ionos.cpuFamily: %s does not offer %s; use one of %s, or leave it out", place, want.CPUFamily, enumerate(families))
	case cores > 0 && want.CoresCount > cores:
		return fmt.Errorf("ionos.coresCount: %s offers at most %d cores a node; use fewer", place, cores)
	case ram > 0 && want.RAMSize > ram:
		return fmt.Errorf("ionos.ramSize: %s offers at most %d MB a node; use less", place, ram)
	}
	return nil
}

// checkVersion takes the versions that an existing pool can reach, or nil for any.
func (c *cluster) checkVersion(version string, reachable []string) error {
	switch viable := c.Properties.ViableNodePoolVersions; {
	case version == "":
	case len(viable) > 0 && !slices.Contains(viable, version):
		return fmt.Errorf("ionos.k8sVersion: cluster %s cannot run %s; use one of %s, or leave it out", c.name(), version, enumerate(viable))
	case reachable != nil && !slices.Contains(reachable, version):
		return fmt.Errorf("ionos.k8sVersion: the pool cannot go to %s in one upgrade; it can go to: %s", version, enumerate(reachable))
	}
	return nil
}

// fit takes from an existing pool what its file leaves to it.
func (c *cluster) fit(want *properties, spec *v1alpha1.IONOSPool, observed *pool.Observed) error {
	has := observed.Spec.IONOS
	if spec.KeepTaints || spec.ThroughCrossplane() {
		want.Taints = observed.Taints
	}
	if want.AvailabilityZone == "AUTO" {
		want.AvailabilityZone = has.AvailabilityZone
	}
	// Maintenance raises the version unasked, and nothing lowers it.
	if want.K8sVersion == "" || has.K8sVersion != "" && !older(has.K8sVersion, want.K8sVersion) {
		want.K8sVersion = ""
		return nil
	}
	return c.checkVersion(want.K8sVersion, c.nodeLists.get(observed.ID).of.Properties.AvailableUpgradeVersions)
}

func warningsOf(desired pool.Desired, observed *pool.Observed) (warnings []string) {
	for _, setting := range desired.Settings {
		switch {
		case setting.Value == pool.ValueOf(observed.Settings, setting.Field):
		case setting.Field == versionField:
			warnings = append(warnings, "IONOS upgrades the nodes itself, one at a time and outside your node budgets; "+
				"it honours PodDisruptionBudgets for only an hour a node, and then deletes the pods that are left")
		case slices.Contains([]string{serverTypeField, lansField, addressesField}, setting.Field):
			warnings = append(warnings, "IONOS may rebuild the nodes for "+setting.Field+", and then honours PodDisruptionBudgets for only an hour a node")
		}
	}
	return warnings
}

// bornWith returns the labels of a pool's Node, as far as they are known before it exists.
func bornWith(p properties) map[string]string {
	return labels.Merge(map[string]string{poolLabel: p.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}, p.Labels)
}
