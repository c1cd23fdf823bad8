package ibm

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/internal/pool"
)

const (
	ibmPrefix     = "ibm-cloud.kubernetes.io/"
	poolIDLabel   = ibmPrefix + "worker-pool-id"
	poolNameLabel = ibmPrefix + "worker-pool-name"
	// protectionLabel keeps spec.deletionProtection on the pool, so that it holds with no file at hand.
	protectionLabel = "poolwright.dev/deletion-protection"
)

// reserved reports whether a label is set by IBM or by us. Others under IBM's prefix, such as
// node-local-dns-enabled, are switches that users set.
func reserved(key string) bool {
	name, prefixed := strings.CutPrefix(key, ibmPrefix)
	return key == protectionLabel || prefixed && slices.Contains([]string{
		"worker-pool-id", "worker-pool-name", "worker-id", "worker-version", "machine-type", "zone", "region", "os", "iaas-provider",
		"internal-ip", "external-ip", "instance-id", "subnet-id", "ha-worker", "sgx-enabled", "encrypted-docker-data",
	}, name)
}

// withSwitches adds to a file's labels those under IBM's prefix that the pool has and the file leaves out.
func withSwitches(stated map[string]string, observed *pool.Observed) map[string]string {
	if observed == nil {
		return stated
	}
	return labels.Merge(pool.WithoutKeys(observed.Labels, func(key string) bool { return !strings.HasPrefix(key, ibmPrefix) }), stated)
}

// labelsToSend is never nil, since only an empty map clears a pool's labels.
func labelsToSend(own map[string]string, protected bool) map[string]string {
	sent := labels.Merge(own, nil)
	if protected {
		sent[protectionLabel] = "true"
	}
	return sent
}

func parseTaints(byKey map[string]string) []corev1.Taint {
	var taints []corev1.Taint
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		value, effect, found := strings.Cut(byKey[key], ":")
		if !found {
			value, effect = "", value
		}
		taints = append(taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}
	return taints
}

func taintsToSend(taints []corev1.Taint) map[string]string {
	byKey := map[string]string{}
	for _, taint := range taints {
		byKey[taint.Key] = taint.Value + ":" + string(taint.Effect)
	}
	return byKey
}

// bornWith returns the labels of a pool's Node in a zone, as far as they are known before it exists.
func (c *cluster) bornWith(poolName, flavor, zone string, own map[string]string) map[string]string {
	born := map[string]string{
		poolNameLabel:              poolName,
		ibmPrefix + "machine-type": flavor,
		ibmPrefix + "zone":         zone,
		ibmPrefix + "region":       c.Region,

		corev1.LabelOSStable:                "linux",
		corev1.LabelInstanceTypeStable:      flavor,
		corev1.LabelTopologyZone:            zone,
		corev1.LabelTopologyRegion:          c.Region,
		corev1.LabelFailureDomainBetaZone:   zone,
		corev1.LabelFailureDomainBetaRegion: c.Region,
	}
	if c.openShift() {
		born["node-role.kubernetes.io/worker"] = ""
	}
	return labels.Merge(born, own)
}
