package snapshot

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"poolwright.dev/poolwright/internal/view"
)

type deviceClaimRef struct {
	Name     string `json:"name"`
	Claim    string `json:"claim,omitempty"`
	Template string `json:"template,omitempty"`
}

type deviceSliceRecord struct {
	Name       string         `json:"name"`
	Driver     string         `json:"driver"`
	Pool       string         `json:"pool"`
	Generation int64          `json:"generation,omitempty"`
	Devices    []deviceRecord `json:"devices,omitempty"`
}

type deviceRecord struct {
	Name       string                                                  `json:"name"`
	Node       string                                                  `json:"node,omitempty"`
	Shareable  bool                                                    `json:"shareable,omitempty"`
	Attributes map[resourcev1.QualifiedName]resourcev1.DeviceAttribute `json:"attributes,omitempty"`
	Capacity   map[resourcev1.QualifiedName]resourcev1.DeviceCapacity  `json:"capacity,omitempty"`
	Taints     []resourcev1.DeviceTaint                                `json:"taints,omitempty"`
}

type deviceClassRecord struct {
	Name      string              `json:"name"`
	Selectors []string            `json:"selectors,omitempty"`
	Resource  corev1.ResourceName `json:"resource,omitempty"`
}

type deviceClaimRecord struct {
	named
	Requests  [][]deviceRequestRecord `json:"requests,omitempty"`
	Allocated []string                `json:"allocated,omitempty"`
}

type deviceRequestRecord struct {
	Class       string                        `json:"class"`
	Selectors   []string                      `json:"selectors,omitempty"`
	Count       int                           `json:"count"`
	Admin       bool                          `json:"admin,omitempty"`
	Tolerations []resourcev1.DeviceToleration `json:"tolerations,omitempty"`
}

func writeDevices(f *file, s *view.Surroundings) {
	writeSection(f, "deviceSlices", namesOf(s.DeviceSlices), func(name string) deviceSliceRecord {
		slice := s.DeviceSlices[name]
		return deviceSliceRecord{name, slice.Driver, slice.Pool, slice.Generation, each(slice.Devices, func(d view.Device) deviceRecord { return deviceRecord(d) })}
	})
	writeSection(f, "deviceClasses", namesOf(s.DeviceClasses), func(name string) deviceClassRecord {
		return deviceClassRecord{name, s.DeviceClasses[name].Selectors, s.DeviceClasses[name].Resource}
	})
	writeDeviceClaims(f, "deviceClaims", s.DeviceClaims)
	writeDeviceClaims(f, "deviceTemplates", s.DeviceTemplates)
}

func writeDeviceClaims(f *file, section string, claims map[view.Key]view.DeviceClaim) {
	writeSection(f, section, keysOf(claims), func(key view.Key) deviceClaimRecord {
		requests := each(claims[key].Requests, func(alternatives []view.DeviceRequest) []deviceRequestRecord {
			return each(alternatives, func(r view.DeviceRequest) deviceRequestRecord { return deviceRequestRecord(r) })
		})
		return deviceClaimRecord{named(key), requests, claims[key].Allocated}
	})
}

// readDevices skips a section that it does not know.
func readDevices(s jsonStream, section string, v *view.View) error {
	switch section {
	case "deviceSlices":
		return readRecords(s, func(r deviceSliceRecord) { v.SetDeviceSlice(r.Name, r.slice()) })
	case "deviceClasses":
		return readRecords(s, func(r deviceClassRecord) {
			v.DeviceClasses[r.Name] = view.DeviceClass{Selectors: r.Selectors, Resource: r.Resource}
		})
	case "deviceClaims":
		return readRecords(s, func(r deviceClaimRecord) { v.DeviceClaims[view.Key(r.named)] = r.claim() })
	case "deviceTemplates":
		return readRecords(s, func(r deviceClaimRecord) { v.DeviceTemplates[view.Key(r.named)] = r.claim() })
	}
	return s.Decode(new(json.RawMessage))
}

func (r *deviceSliceRecord) slice() *view.DeviceSlice {
	return &view.DeviceSlice{Driver: r.Driver, Pool: r.Pool, Generation: r.Generation, Devices: each(r.Devices, func(d deviceRecord) view.Device { return view.Device(d) })}
}

func (r *deviceClaimRecord) claim() view.DeviceClaim {
	claim := view.DeviceClaim{Allocated: r.Allocated}
	for _, alternatives := range r.Requests {
		if len(alternatives) > 0 {
			claim.Requests = append(claim.Requests, each(alternatives, func(r deviceRequestRecord) view.DeviceRequest { return view.DeviceRequest(r) }))
		}
	}
	return claim
}
