package view

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/utils/ptr"
)

const cachedSelectors = 256

var deviceSelectors = sync.OnceValue(func() *cel.Cache {
	return cel.NewCache(cachedSelectors, cel.Features{EnableConsumableCapacity: true, EnableListTypeAttributes: true})
})

// DeviceSlice is a ResourceSlice. It never changes, so Views share it.
type DeviceSlice struct {
	Driver, Pool string
	// Generation is the pool's. Only the slices with the highest one are current.
	Generation int64
	Devices    []Device

	// selected holds a []bool, by device, for each CEL expression that has been asked about.
	selected sync.Map
}

// Device is a GPU or the like.
type Device struct {
	Name string `json:"name"`
	// Node is empty for a device that several nodes reach.
	Node string `json:"node,omitempty"`
	// Shareable is set if it serves several claims at once.
	Shareable  bool                                                    `json:"shareable,omitempty"`
	Attributes map[resourcev1.QualifiedName]resourcev1.DeviceAttribute `json:"attributes,omitempty"`
	Capacity   map[resourcev1.QualifiedName]resourcev1.DeviceCapacity  `json:"capacity,omitempty"`
	Taints     []resourcev1.DeviceTaint                                `json:"taints,omitempty"`
}

func deviceSliceOf(s *resourcev1.ResourceSlice) *DeviceSlice {
	slice := &DeviceSlice{Driver: s.Spec.Driver, Pool: s.Spec.Pool.Name, Generation: s.Spec.Pool.Generation}
	for _, d := range s.Spec.Devices {
		slice.Devices = append(slice.Devices, Device{
			Name: d.Name, Node: ptr.Deref(cmp.Or(d.NodeName, s.Spec.NodeName), ""), Shareable: ptr.Deref(d.AllowMultipleAllocations, false),
			Attributes: d.Attributes, Capacity: d.Capacity, Taints: d.Taints,
		})
	}
	return slice
}

// SetDeviceSlice records a ResourceSlice, or with nil forgets it.
func (v *View) SetDeviceSlice(name string, slice *DeviceSlice) {
	if v.DeviceSlices[name], v.devicesByNode = slice, nil; slice == nil {
		delete(v.DeviceSlices, name)
	}
}

// selects returns which devices an expression selects. One that does not compile selects all, because
// a later Kubernetes may know more functions.
func (s *DeviceSlice) selects(expression string) []bool {
	if known, asked := s.selected.Load(expression); asked {
		return known.([]bool)
	}
	program, selected := deviceSelectors().GetOrCompile(expression), make([]bool, len(s.Devices))
	for i := range s.Devices {
		if d := &s.Devices[i]; program.Error != nil {
			selected[i] = true
		} else {
			// The scheduler too skips a device on an error, such as a missing attribute.
			selected[i], _, _ = program.DeviceMatches(context.Background(), cel.Device{
				Driver: s.Driver, AllowMultipleAllocations: &d.Shareable, Attributes: d.Attributes, Capacity: d.Capacity,
			})
		}
	}
	s.selected.Store(expression, selected)
	return selected
}

// PublishedDevice is a Device of a current slice.
type PublishedDevice struct {
	*Device
	// ID is as in DeviceClaim.Allocated.
	ID string

	slice *DeviceSlice
	index int
}

func deviceID(driver, pool, name string) string { return driver + "/" + pool + "/" + name }

// Matches reports whether all of some CEL expressions select the device.
func (d *PublishedDevice) Matches(expressions []string) bool {
	return !slices.ContainsFunc(expressions, func(expression string) bool { return !d.slice.selects(expression)[d.index] })
}

// DevicesOf returns the devices that belong to a node of the View, or for nil those that belong to none.
func (v *View) DevicesOf(node *Node) []PublishedDevice {
	if v.devicesByNode == nil {
		v.indexDevices()
	}
	if node == nil {
		return v.devicesByNode[""]
	}
	return v.devicesByNode[node.model]
}

func (v *View) indexDevices() {
	newest := map[[2]string]int64{}
	for _, s := range v.DeviceSlices {
		pool := [2]string{s.Driver, s.Pool}
		newest[pool] = max(newest[pool], s.Generation)
	}
	v.devicesByNode = map[string][]PublishedDevice{}
	for _, name := range slices.Sorted(maps.Keys(v.DeviceSlices)) {
		s := v.DeviceSlices[name]
		if s.Generation < newest[[2]string{s.Driver, s.Pool}] {
			continue
		}
		for i := range s.Devices {
			d := &s.Devices[i]
			v.devicesByNode[d.Node] = append(v.devicesByNode[d.Node], PublishedDevice{d, deviceID(s.Driver, s.Pool, d.Name), s, i})
		}
	}
}
