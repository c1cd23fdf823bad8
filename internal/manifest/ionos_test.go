package manifest_test

import (
	"strings"
	"testing"
)

const ionosPool = `apiVersion: poolwright.dev/v1alpha1
kind: Pool
metadata:
  name: web
spec:
  size: 2
  ionos:
    cluster: prod
    datacenter: fra
    availabilityZone: AUTO
    coresCount: 2
    ramSize: 4096
    storageType: SSD
    storageSize: 10
`

// ionosFaults holds a Pool for each offline rule, by the start of its one error.
func ionosFaults() map[string]string {
	with := func(old, replacement string) string { return strings.Replace(ionosPool, old, replacement, 1) }
	plus := func(line string) string { return ionosPool + "    " + line + "\n" }
	const taint = "size: 2\n  taints: [{key: a, effect: NoSchedule}]"
	return map[string]string{
		"5: spec.size: missing":                          with("size: 2", ""),
		"6: spec.size: a pool on IONOS Cloud has at":     with("size: 2", "size: 0"),
		"6: spec.autoscaling.min: a pool on IONOS Cloud": with("size: 2", "autoscaling: {min: 0, max: 2}"),
		"6: spec.autoscaling.max: it is below min":       with("size: 2", "autoscaling: {min: 3, max: 2}"),
		"7: spec.poolName: not a name that IONOS":        with("size: 2", "size: 2\n  poolName: a b"),
		"7: spec.replaces: a pool cannot replace itself": with("size: 2", "size: 2\n  replaces: web"),
		"1: IONOS Cloud takes names of up to 63":         with("web", strings.Repeat("w", 64)),
		"7: spec.ionos.datacenter: missing":              with("datacenter: fra", ""),
		"10: spec.ionos.availabilityZone: ":              with("AUTO", "ZONE_3"),
		"11: spec.ionos.coresCount: 0 is too small":      with("coresCount: 2", "coresCount: 0"),
		"12: spec.ionos.ramSize: 1024 is too small":      with("4096", "1024"),
		`12: spec.ionos.ramSize: "3000" is not a mult`:   with("4096", "3000"),
		"13: spec.ionos.storageType: ":                   with("SSD", "NVME"),
		"14: spec.ionos.storageSize: 9 is too small":     with("storageSize: 10", "storageSize: 9"),
		"7: spec.taints: Crossplane's NodePool has no":   with("size: 2", taint) + "    via: Crossplane\n",
		"7: spec.taints: ionos.keepTaints is set too":    with("size: 2", taint) + "    keepTaints: true\n",

		"15: spec.ionos.serverType: ":                      plus("serverType: GPU"),
		`15: spec.ionos.k8sVersion: "1.33" is not a whole`: plus("k8sVersion: 1.33"),
		"15: spec.ionos.maintenanceWindow.dayOfTheWeek: ":  plus(`maintenanceWindow: {dayOfTheWeek: Sun, time: "02:00:00Z"}`),
		"15: spec.ionos.maintenanceWindow.time: ":          plus(`maintenanceWindow: {dayOfTheWeek: Sunday, time: "24:00:00"}`),
		"15: spec.ionos.lans[1]: repeats":                  plus("lans: [{lan: a}, {lan: a}]"),
		"15: spec.ionos.lans[0].routes[0].gatewayIp: the":  plus(`lans: [{lan: a, routes: [{network: "2001:db8::/32", gatewayIp: 192.0.2.1}]}]`),
		"15: spec.ionos.publicIps: the addresses are":      plus("publicIps: {}"),
		"15: spec.ionos.publicIps.ips: too few addresses":  plus("publicIps: {ips: [192.0.2.1, 192.0.2.2]}"),
		"15: spec.ionos.publicIps.blocks: too few indexes": with("size: 2", "autoscaling: {min: 1, max: 3}") + "    publicIps: {blocks: [{block: a, indexes: [0]}, {block: b, indexes: [0, 1]}]}",
	}
}

func TestEveryOfflineRuleOfIONOSGivesOneError(t *testing.T) {
	mustRead(t, ionosPool+"    publicIps: {blocks: [{block: a, indexes: [0]}, {block: b, indexes: [0, 1]}]}")
	faults := ionosFaults()
	// These need a parser, so the API server does not hold them.
	faults["15: spec.ionos.lans[0].routes[0].network: "] = ionosPool + "    lans: [{lan: a, routes: [{network: 192.0.2.0, gatewayIp: 192.0.2.1}]}]"
	faults["15: spec.ionos.publicIps.ips[2]: "] = ionosPool + "    publicIps: {ips: [192.0.2.1, 192.0.2.2, 192.0.2.300]}"
	faults["15: spec.ionos.annotations[a b]: "] = ionosPool + "    annotations: {a b: c}"
	for want, text := range faults {
		if _, err := readText(text); err == nil || !strings.HasPrefix(err.Error(), "stdin:"+want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v\nwant only %s", err, want)
		}
	}
}
