package cluster

import (
	resourcev1 "k8s.io/api/resource/v1"

	"poolwright.dev/poolwright/internal/view"
)

// deviceKinds are those of dynamic resource allocation, which clusters serve from Kubernetes 1.34 on.
func (c *Cluster) deviceKinds() []kind {
	api := c.Client.ResourceV1()
	kinds := []kind{
		kindOf("resourceslices", api.ResourceSlices(), func(s *resourcev1.ResourceSlice) (put, drop change) {
			name, slice := s.Name, view.DeviceSliceOf(s)
			return func(v *view.View) { v.SetDeviceSlice(name, slice) }, func(v *view.View) { v.SetDeviceSlice(name, nil) }
		}),
		kindOf("deviceclasses", api.DeviceClasses(), func(d *resourcev1.DeviceClass) (put, drop change) {
			return entry(func(v *view.View) map[string]view.DeviceClass { return v.DeviceClasses }, d.Name, view.DeviceClassOf(d))
		}),
		kindOf("resourceclaims", api.ResourceClaims(""), func(r *resourcev1.ResourceClaim) (put, drop change) {
			return entry(func(v *view.View) map[view.Key]view.DeviceClaim { return v.DeviceClaims }, view.DeviceClaimKey(r), view.DeviceClaimOf(r))
		}),
		kindOf("resourceclaimtemplates", api.ResourceClaimTemplates(""), func(t *resourcev1.ResourceClaimTemplate) (put, drop change) {
			return entry(func(v *view.View) map[view.Key]view.DeviceClaim { return v.DeviceTemplates }, keyOf(t), view.DeviceTemplateOf(t))
		}),
	}
	for i := range kinds {
		kinds[i] = kinds[i].onlyIn(resourcev1.SchemeGroupVersion)
	}
	return kinds
}
