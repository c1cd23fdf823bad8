package ibmcloud

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	rhcos             = "RHCOS"
	maxRHCOSPoolZones = 12
	maxClusterWorkers = 500
)

func (c *Cluster) checkOptions(p *Pool) *refusal {
	_, known := c.spec.Provider.flavor(p.Flavor)
	switch {
	case p.Name == "":
		return badRequest("The worker pool needs a name.")
	case !known:
		return badRequest("The flavor '%s' could not be found.", p.Flavor)
	case !slices.Contains(c.operatingSystems(), p.OperatingSystem):
		return badRequest("The cluster does not support the operating system '%s'.", p.OperatingSystem)
	case p.Isolation != "public" && p.Isolation != "private":
		return badRequest("The isolation '%s' is not valid. Use 'public' or 'private'.", p.Isolation)
	case p.Entitlement != "" && (!c.spec.OpenShift || p.Entitlement != "cloud_pak" && p.Entitlement != "ocp_entitled"):
		return badRequest("The entitlement '%s' is not valid for this cluster.", p.Entitlement)
	}
	return nil
}

func (c *Cluster) checkZones(p *Pool) *refusal {
	flavor, _ := c.spec.Provider.flavor(p.Flavor)
	for i, z := range p.Zones {
		has := func(id, kind string) bool {
			return slices.ContainsFunc(c.networks, func(n network) bool { return n.id == id && n.zone == z.Name && n.kind == kind })
		}
		switch {
		case !slices.Contains(c.spec.Provider.zones(), z.Name):
			return badRequest("The zone '%s' is not available to the cluster.", z.Name)
		case p.zone(z.Name) != &p.Zones[i]:
			return badRequest("The worker pool is already in zone '%s'.", z.Name)
		case !flavor.offeredIn(z.Name):
			return badRequest("The flavor '%s' is not available in zone '%s'.", flavor.name, z.Name)
		case c.spec.Provider == VPC && !has(z.Subnet, ""):
			return unknownSubnet(z.Subnet)
		case c.spec.Provider == Classic && !has(z.PrivateVLAN, "private"):
			return badRequest("Zone '%s' has no private VLAN '%s'.", z.Name, z.PrivateVLAN)
		case z.PublicVLAN != "" && !has(z.PublicVLAN, "public"):
			return badRequest("Zone '%s' has no public VLAN '%s'.", z.Name, z.PublicVLAN)
		}
	}
	return nil
}

// checkSize holds the limits on the cluster and the account, were one pool to change as given.
func (c *Cluster) checkSize(before, after *Pool) *refusal {
	growth := after.size() - before.size()
	inAccount := growth
	for _, cluster := range c.cloud.clusters {
		inAccount += cluster.sum((*Pool).size)
	}
	inCluster := c.sum((*Pool).size) + growth
	switch {
	case after.SizePerZone < 0:
		return badRequest("The size per zone cannot be negative.")
	case growth < 0 && inCluster < c.minimumWorkers():
		return belowMinimum(c.minimumWorkers())
	case growth > 0 && inCluster > maxClusterWorkers:
		return badRequest("A cluster can have at most %d workers.", maxClusterWorkers)
	case growth > 0 && inAccount > c.cloud.config.WorkerQuota:
		return badRequest("The request exceeds the account's quota of %d workers.", c.cloud.config.WorkerQuota)
	case c.sum(rhcosZones)+rhcosZones(after)-rhcosZones(before) > maxRHCOSPoolZones:
		return badRequest("A cluster can have at most %d pairs of an RHCOS worker pool and a zone.", maxRHCOSPoolZones)
	}
	return nil
}

func (c *Cluster) minimumWorkers() int {
	if c.spec.OpenShift {
		return 2
	}
	return 1
}

func (c *Cluster) sum(measure func(*Pool) int) (total int) {
	for _, p := range c.pools {
		total += measure(p)
	}
	return total
}

func rhcosZones(p *Pool) int {
	if p.removed || p.OperatingSystem != rhcos {
		return 0
	}
	return len(p.Zones)
}

func checkLabels(labels map[string]string) *refusal {
	for key, value := range labels {
		// IBM's DNS page has users set these two, and documents no other under its prefix.
		if name, prefixed := strings.CutPrefix(key, ibmPrefix); prefixed && name != "node-local-dns-enabled" && name != "zone-aware-dns-enabled" {
			return badRequest("The label '%s' belongs to IBM and cannot be set.", key)
		}
		if !validPair(key, value) {
			return badRequest("The label '%s=%s' is not valid.", key, value)
		}
	}
	return nil
}

func checkTaints(taints map[string]string) *refusal {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for key, rest := range taints {
		if taint := parseTaint(key, rest); !validPair(key, taint.Value) || !slices.Contains(effects, taint.Effect) {
			return badRequest("The taint '%s=%s' is not valid. Use the form key=value:effect.", key, rest)
		}
	}
	return nil
}

func parseTaint(key, valueAndEffect string) corev1.Taint {
	value, effect, _ := strings.Cut(valueAndEffect, ":")
	return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
}

func validPair(key, value string) bool {
	return len(validation.IsQualifiedName(key)) == 0 && len(validation.IsValidLabelValue(value)) == 0
}
