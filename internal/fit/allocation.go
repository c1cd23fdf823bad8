package fit

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"poolwright.dev/poolwright/internal/view"
)

// maxAlternatives bounds the search through requests that have several. Past it they count as met.
const maxAlternatives = 1000

// allocation hands out the devices of one node, which it names by their index.
type allocation struct {
	view    *view.View
	devices []view.PublishedDevice
	taken   []bool

	// tries counts the alternatives tried by allocate, and furthest is the last request that it came to.
	tries, furthest int
}

// matching pairs devices with slots. It holds, for each device, the devices that would suit its slot; nil if it has none.
type matching [][]int

func (a *allocation) reset(v *view.View, devices []view.PublishedDevice) {
	a.view, a.devices, a.taken = v, devices, append(a.taken[:0], make([]bool, len(devices))...)
}

// take marks the devices with some ids, and reports whether the node has any of them.
func (a *allocation) take(ids []string) (found bool) {
	for i := range a.devices {
		if slices.Contains(ids, a.devices[i].ID) {
			a.taken[i], found = !a.devices[i].Shareable, true
		}
	}
	return found
}

// allocate takes devices for all of some requests, or takes none and reports false.
func (a *allocation) allocate(requests [][]view.DeviceRequest) bool {
	a.tries, a.furthest = 0, 0
	// A node with no free device, the usual case, is refused without evaluating selectors.
	if len(requests) > 0 && !slices.Contains(a.taken, false) && !slices.ContainsFunc(requests[0], func(r view.DeviceRequest) bool { return r.Admin }) {
		return false
	}
	return a.satisfy(requests, 0, make(matching, len(a.devices)))
}

func (a *allocation) satisfy(requests [][]view.DeviceRequest, next int, m matching) bool {
	if next == len(requests) || a.tries > maxAlternatives {
		for device, slot := range m {
			a.taken[device] = a.taken[device] || slot != nil
		}
		return true
	}
	a.furthest = max(a.furthest, next)
	for i := range requests[next] {
		a.tries++
		if grown := slices.Clone(m); a.add(&requests[next][i], grown) && a.satisfy(requests, next+1, grown) {
			return true
		}
	}
	return false
}

// add gives a request's slots devices in m.
func (a *allocation) add(r *view.DeviceRequest, m matching) bool {
	suitable := a.selected(r)
	wanted := r.Count
	if wanted == 0 {
		wanted = max(len(suitable), 1)
	}
	var exclusive []int
	for _, device := range suitable {
		switch d := &a.devices[device]; {
		case !tolerates(r, d.Taints):
		case r.Admin || d.Shareable:
			wanted--
		case !a.taken[device]:
			exclusive = append(exclusive, device)
		}
	}
	for range wanted {
		if !m.assign(exclusive, make([]bool, len(m))) {
			return false
		}
	}
	return true
}

// assign gives a slot one of the devices that suit it, moving other slots on if it must.
func (m matching) assign(suitable []int, visited []bool) bool {
	if free := slices.IndexFunc(suitable, func(device int) bool { return m[device] == nil }); free >= 0 {
		m[suitable[free]] = suitable
		return true
	}
	for _, device := range suitable {
		if visited[device] {
			continue
		}
		if visited[device] = true; m.assign(m[device], visited) {
			m[device] = suitable
			return true
		}
	}
	return false
}

// selected returns the devices that a request and its class select. A class that does not exist selects none.
func (a *allocation) selected(r *view.DeviceRequest) (devices []int) {
	class, exists := a.view.DeviceClasses[r.Class]
	for i := range a.devices {
		if exists && a.devices[i].Matches(class.Selectors) && a.devices[i].Matches(r.Selectors) {
			devices = append(devices, i)
		}
	}
	return devices
}

func tolerates(r *view.DeviceRequest, taints []resourcev1.DeviceTaint) bool {
	return !slices.ContainsFunc(taints, func(taint resourcev1.DeviceTaint) bool {
		isAntiAffinity := taint.Effect == resourcev1.DeviceTaintEffectNoSchedule || taint.Effect == resourcev1.DeviceTaintEffectNoExecute
		return isAntiAffinity && !slices.ContainsFunc(r.Tolerations, func(t resourcev1.DeviceToleration) bool { return resourceclaim.ToleratesTaint(t, taint) })
	})
}
