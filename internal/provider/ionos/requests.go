package ionos

import (
	"context"

	sdk "github.com/ionos-cloud/sdk-go/v6"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"poolwright.dev/poolwright/api/v1alpha1"
)

func (c *cluster) readPools(ctx context.Context) ([]livePool, error) {
	list, err := read[collection[properties]](ctx, c.client, raw(c.client.KubernetesApi.K8sNodepoolsGet(ctx, c.ID).Depth(1).Execute))
	return list.Items, err
}

func (c *cluster) readPool(ctx context.Context, id string) (livePool, error) {
	return read[livePool](ctx, c.client, raw(c.client.KubernetesApi.K8sNodepoolsFindById(ctx, c.ID, id).Execute))
}

func (c *cluster) readNodes(ctx context.Context, id string) ([]liveNode, error) {
	list, err := read[collection[nodeProperties]](ctx, c.client, raw(c.client.KubernetesApi.K8sNodepoolsNodesGet(ctx, c.ID, id).Depth(1).Execute))
	return list.Items, err
}

// creation leaves out what is not set, since IONOS refuses an empty value.
func (c *cluster) creation(ctx context.Context, p properties) request {
	common := changeable(p, properties{})
	sent := &sdk.KubernetesNodePoolPropertiesForPost{
		Name: &p.Name, DatacenterId: &p.DatacenterID, CpuFamily: stated(p.CPUFamily), CoresCount: &p.CoresCount, RamSize: &p.RAMSize,
		AvailabilityZone: &p.AvailabilityZone, StorageType: &p.StorageType, StorageSize: &p.StorageSize,

		NodeCount: common.NodeCount, ServerType: common.ServerType, K8sVersion: common.K8sVersion, MaintenanceWindow: common.MaintenanceWindow,
		AutoScaling: common.AutoScaling, Lans: common.Lans, Labels: common.Labels, Annotations: common.Annotations,
		Taints: common.Taints, PublicIps: common.PublicIps,
	}
	return raw(c.client.KubernetesApi.K8sNodepoolsPost(ctx, c.ID).KubernetesNodePool(sdk.KubernetesNodePoolForPost{Properties: sent}).Execute)
}

// changeable returns all that a pool has or had, so that nothing rests on what IONOS makes of an
// omitted field. It avoids the SDK's constructor, which would turn a VCPU pool into a dedicated one.
func changeable(p, before properties) *sdk.KubernetesNodePoolPropertiesForPut {
	sent := &sdk.KubernetesNodePoolPropertiesForPut{NodeCount: &p.NodeCount, ServerType: stated(sdk.KubernetesNodePoolServerType(p.ServerType))}
	// The version that a pool runs may no longer be one that can be asked for.
	if p.K8sVersion != before.K8sVersion {
		sent.K8sVersion = &p.K8sVersion
	}
	if p.Window != (window{}) {
		sent.MaintenanceWindow = &sdk.KubernetesMaintenanceWindow{DayOfTheWeek: &p.Window.Day, Time: &p.Window.Time}
	}
	if p.Bounds.on() || before.Bounds.on() {
		sent.AutoScaling = &sdk.KubernetesAutoScaling{MinNodeCount: &p.Bounds.Min, MaxNodeCount: &p.Bounds.Max}
	}
	sent.Labels, sent.Annotations = mapToSend(p.Labels, before.Labels), mapToSend(p.Annotations, before.Annotations)
	sent.PublicIps = listToSend(p.PublicIPs, before.PublicIPs, func(ip string) string { return ip })
	sent.Taints = listToSend(p.Taints, before.Taints, taintToSend)
	sent.Lans = listToSend(p.LANs, before.LANs, func(l lan) sdk.KubernetesNodePoolLan {
		return sdk.KubernetesNodePoolLan{Id: &l.ID, Dhcp: &l.DHCP, Routes: listToSend(l.Routes, nil, func(r v1alpha1.Route) sdk.KubernetesNodePoolLanRoutes {
			return sdk.KubernetesNodePoolLanRoutes{Network: &r.Network, GatewayIp: &r.GatewayIP}
		})}
	})
	return sent
}

func taintToSend(t corev1.Taint) sdk.KubernetesNodePoolTaint {
	return sdk.KubernetesNodePoolTaint{Key: &t.Key, Value: stated(t.Value), Effect: new(sdk.TaintEffect(t.Effect))}
}

func stated[T ~string](value T) *T {
	if value == "" {
		return nil
	}
	return &value
}

// mapToSend is empty and not nil where it clears.
func mapToSend(now, before map[string]string) *map[string]string {
	if len(now)+len(before) == 0 {
		return nil
	}
	return new(map[string]string(labels.Merge(now, nil)))
}

func listToSend[T, S any](now, before []T, convert func(T) S) *[]S {
	if len(now)+len(before) == 0 {
		return nil
	}
	sent := make([]S, len(now))
	for i, value := range now {
		sent[i] = convert(value)
	}
	return &sent
}
