package crossplane

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"poolwright.dev/poolwright/sandbox/ionoscloud"
)

// wanted returns the NodePool in the Cloud API's terms. An omitted dhcp is false.
func (r *round) wanted(ctx context.Context) (ionoscloud.Properties, error) {
	stated := &r.n.Spec.ForProvider
	p := stated.Properties
	p.DatacenterID, p.PublicIPs, p.Taints = stated.DatacenterConfig.DatacenterID, stated.PublicIPsConfigs.IPs, nil
	for _, lan := range stated.Attachments {
		id, _ := strconv.Atoi(lan.LANConfig.LANID) // what is no number is sent as 0
		p.LANs = append(p.LANs, ionoscloud.LAN{ID: id, DHCP: lan.DHCP, Routes: lan.Routes, DatacenterID: lan.DatacenterID})
	}
	if len(p.PublicIPs) > 0 {
		return p, nil
	}
	for _, block := range stated.PublicIPsConfigs.IPsBlockConfigs {
		ips, err := r.addressesOf(ctx, block.IPBlockID, block.Indexes)
		if err != nil {
			return p, err
		}
		p.PublicIPs = append(p.PublicIPs, ips...)
	}
	return p, nil
}

// upToDate compares the name, which is never sent, and none of the hardware.
func upToDate(wanted, live ionoscloud.Properties) bool {
	scales := wanted.AutoScaling != ionoscloud.AutoScaling{}
	sameLAN := func(a, b ionoscloud.LAN) bool {
		return a.ID == b.ID && a.DHCP == b.DHCP && slices.Equal(a.Routes, b.Routes)
	}
	return wanted.Name == live.Name && cmp.Or(wanted.K8sVersion, live.K8sVersion) == live.K8sVersion &&
		(scales || wanted.NodeCount == live.NodeCount) && wanted.AutoScaling == live.AutoScaling && wanted.Window == live.Window &&
		maps.Equal(wanted.Labels, live.Labels) && maps.Equal(wanted.Annotations, live.Annotations) &&
		slices.EqualFunc(wanted.LANs, live.LANs, sameLAN) &&
		reflect.DeepEqual(slices.Sorted(slices.Values(wanted.PublicIPs)), slices.Sorted(slices.Values(live.PublicIPs)))
}

// updateOf returns the properties of a PUT. Its maps and lists clear whatever the NodePool lacks.
func (r *round) updateOf(wanted ionoscloud.Properties) body {
	labels, annotations := map[string]string{}, map[string]string{}
	maps.Copy(labels, wanted.Labels)
	maps.Copy(annotations, wanted.Annotations)
	sent := body{
		"nodeCount": wanted.NodeCount, "serverType": wanted.ServerType, "maintenanceWindow": wanted.Window, "labels": labels, "annotations": annotations,
		"lans": append([]ionoscloud.LAN{}, wanted.LANs...), "publicIps": append([]string{}, wanted.PublicIPs...),
	}
	if wanted.K8sVersion != "" {
		sent["k8sVersion"] = wanted.K8sVersion
	}
	if wanted.AutoScaling != (ionoscloud.AutoScaling{}) {
		if sent["autoScaling"] = wanted.AutoScaling; !r.Old {
			delete(sent, "nodeCount")
		}
	}
	return sent
}
