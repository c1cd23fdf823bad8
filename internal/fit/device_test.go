package fit

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"pgregory.net/rapid"

	"poolwright.dev/poolwright/internal/view"
)

const blockDriver = "block.example.com"

func inShop(name string) view.Key { return view.Key{Namespace: "shop", Name: name} }

func mounting(v *view.View, claims ...string) func(*view.Pod) {
	for _, claim := range claims {
		v.VolumeClaims[inShop(claim)], v.Volumes["pv-"+claim] = view.VolumeClaim{Volume: "pv-" + claim}, view.Volume{Driver: blockDriver}
	}
	return func(p *view.Pod) { p.Needs.VolumeClaims = claims }
}

// equip gives a node one GPU of each of some models, and the cluster a class "gpu" of them all.
func equip(v *view.View, node string, models ...string) *view.DeviceSlice {
	slice := &view.DeviceSlice{Driver: "gpu.example.com", Pool: node}
	for i, model := range models {
		attributes := map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"model": {StringValue: &model}}
		slice.Devices = append(slice.Devices, view.Device{Name: fmt.Sprint("gpu-", i), Node: node, Attributes: attributes})
	}
	v.SetDeviceSlice(node+"-gpus", slice)
	v.DeviceClasses["gpu"] = view.DeviceClass{Selectors: []string{`device.driver == "gpu.example.com"`}, Resource: "example.com/gpu"}
	return slice
}

// gpuOf asks for one GPU of any of the models that a text has a letter for.
func gpuOf(models string) view.DeviceRequest {
	return view.DeviceRequest{Class: "gpu", Count: 1, Selectors: []string{fmt.Sprintf(`%q.contains(device.attributes["gpu.example.com"].model)`, models)}}
}

func claimOf(requests ...view.DeviceRequest) (claim view.DeviceClaim) {
	for _, r := range requests {
		claim.Requests = append(claim.Requests, []view.DeviceRequest{r})
	}
	return claim
}

func wanting(v *view.View, template string, requests ...view.DeviceRequest) func(*view.Pod) {
	v.DeviceTemplates[inShop(template)] = claimOf(requests...)
	return func(p *view.Pod) { p.Needs.Devices = []view.DeviceClaimRef{{Name: "gpus", Template: template}} }
}

func wantConstraint(t *testing.T, got *Unschedulable, constraint string) {
	t.Helper()
	if (got == nil) != (constraint == "") || got != nil && got.Constraint != constraint {
		t.Errorf("got %+v, want %q", got, constraint)
	}
}

func TestBookedVolumesCountTowardsANodesLimit(t *testing.T) {
	v := cluster(threeNodes())
	v.AttachLimits["b"], v.AttachLimits["c"] = map[string]int{blockDriver: 0}, map[string]int{blockDriver: 2}
	v.SetPod(replica("db", 0, "a", mounting(v, "one")))
	v.SetPod(replica("db", 1, "a", mounting(v, "one", "two")))
	wantConstraint(t, evacuate(NewPlanner(v), "a"), "")

	// The claim of an ephemeral volume is named after its pod.
	mounting(v, "cache-0-scratch")
	v.SetPod(replica("cache", 0, "a", func(p *view.Pod) { p.Needs.EphemeralVolumes = []string{"scratch"} }))
	wantConstraint(t, evacuate(NewPlanner(v), "a"), "2 nodes can attach no more volumes of "+blockDriver)
}

func TestBookedPodsTakeDevices(t *testing.T) {
	v := cluster(threeNodes())
	equip(v, "a", "l", "l")
	equip(v, "b", "l", "s")
	v.SetPod(replica("train", 0, "a", wanting(v, "large", gpuOf("l"))))
	wantConstraint(t, evacuate(NewPlanner(v), "a"), "")
	v.SetPod(replica("train", 1, "a", wanting(v, "large", gpuOf("l"))))
	wantConstraint(t, evacuate(NewPlanner(v), "a"), "2 nodes lack a free device of class gpu")

	v.Unseen = []string{"resourceslices"}
	wantConstraint(t, evacuate(NewPlanner(v), "a"), "")
}

func TestPodsThatShareAClaimMoveTogether(t *testing.T) {
	v := cluster(threeNodes())
	for _, node := range []string{"a", "b", "c"} {
		equip(v, node, "l")
	}
	claim := claimOf(gpuOf("l"))
	claim.Allocated = []string{"gpu.example.com/a/gpu-0"}
	v.DeviceClaims[inShop("shared")] = claim
	sharing := func(p *view.Pod) { p.Needs.Devices = []view.DeviceClaimRef{{Name: "gpus", Claim: "shared"}} }
	v.SetPod(replica("train", 0, "a", sharing))
	v.SetPod(replica("watch", 0, "a", sharing))
	p := NewPlanner(v)
	wantConstraint(t, evacuate(p, "a"), "")
	if together := max(len(p.bookedOn(1)), len(p.bookedOn(2))); together != 2 {
		t.Errorf("they were booked on %v and %v", p.bookedOn(1), p.bookedOn(2))
	}

	v.SetPod(replica("watch", 0, "a", sharing, func(p *view.Pod) { p.Daemon = true }))
	unschedulable := NewPlanner(v).Evacuate(v.Node("a"), []*view.Pod{v.Pod(inShop("train-0"))}, nil)
	wantConstraint(t, unschedulable, "2 nodes do not hold its ResourceClaim shared, which other pods use")
}

func TestWhatADeviceInUseStillServes(t *testing.T) {
	const lacks = "lacks a free device of class gpu"
	hot := []resourcev1.DeviceTaint{{Key: "hot", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
	for name, c := range map[string]struct {
		edit func(used, spare *view.Device, r *view.DeviceRequest)
		want string
	}{
		"nothing":                          {func(_, _ *view.Device, _ *view.DeviceRequest) {}, lacks},
		"admin access":                     {func(_, _ *view.Device, r *view.DeviceRequest) { r.Admin = true }, ""},
		"a share":                          {func(used, _ *view.Device, _ *view.DeviceRequest) { used.Shareable = true }, ""},
		"the network":                      {func(used, _ *view.Device, _ *view.DeviceRequest) { used.Node = "" }, ""},
		"a selector of a later Kubernetes": {func(_, _ *view.Device, r *view.DeviceRequest) { r.Selectors = []string{"device.later()"} }, ""},
		"a tainted spare":                  {func(_, spare *view.Device, r *view.DeviceRequest) { spare.Taints, *r = hot, gpuOf("s") }, lacks},
		"a tolerated spare": {func(_, spare *view.Device, r *view.DeviceRequest) {
			spare.Taints, *r = hot, gpuOf("s")
			r.Tolerations = []resourcev1.DeviceToleration{{Key: "hot"}}
		}, ""},
	} {
		v, request := cluster(threeNodes()), gpuOf("l")
		devices := equip(v, "a", "l", "s").Devices
		c.edit(&devices[0], &devices[1], &request)
		v.SetPod(replica("resident", 0, "a", wanting(v, "large", gpuOf("l"))))
		if got := Fits(v, replica("train", 0, "", wanting(v, "asked", request)), v.Node("a")); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestDevicesProvideTheExtendedResourceOfTheirClass(t *testing.T) {
	v := cluster(threeNodes())
	equip(v, "a", "l")
	oneGPU := func(p *view.Pod) { p.Needs.Requests.Extended = map[corev1.ResourceName]int64{"example.com/gpu": 1} }
	pod := replica("train", 1, "", oneGPU)
	if with, without := Fits(v, pod, v.Node("a")), Fits(v, pod, v.Node("b")); with != "" || without == "" {
		t.Errorf("the node with the GPU %q, and the one without %q", with, without)
	}
	if v.SetPod(replica("train", 0, "a", oneGPU)); Fits(v, pod, v.Node("a")) == "" {
		t.Error("two pods got one GPU")
	}
}

func TestSimulatedSuccessorHasTheEquipmentOfItsOriginal(t *testing.T) {
	v := cluster([]*view.Node{node("a", "east")})
	equip(v, "a", "l")
	v.AttachLimits["a"] = map[string]int{blockDriver: 1}
	successor := *v.Node("a")
	successor.Name = "a2"
	v.DeleteNode("a")
	v.SetNode(&successor)
	scheduler := NewScheduler(v.Clone(), 1)
	if scheduler.Place(replica("train", 0, "", wanting(scheduler.view, "large", gpuOf("l")))) == nil {
		t.Error("the successor has no GPU")
	}
	if scheduler.Place(replica("db", 0, "", mounting(scheduler.view, "one", "two"))) != nil {
		t.Error("the successor has no limit")
	}
}

// assignable tries every way to give each request a device of its own.
func assignable(requests []string, devices []string) bool {
	if len(requests) == 0 {
		return true
	}
	for i, model := range devices {
		if slices.Contains([]rune(requests[0]), rune(model[0])) && assignable(requests[1:], slices.Delete(slices.Clone(devices), i, i+1)) {
			return true
		}
	}
	return false
}

func TestRequestsAreMetWheneverSomeAssignmentMeetsThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		devices := rapid.SliceOfN(rapid.SampledFrom([]string{"s", "m", "l"}), 0, 5).Draw(t, "devices")
		asked := rapid.SliceOfN(rapid.SampledFrom([]string{"s", "m", "l", "sm", "ml", "sml"}), 1, 4).Draw(t, "requests")
		v := cluster(threeNodes())
		equip(v, "a", devices...)
		var requests []view.DeviceRequest
		for _, models := range asked {
			requests = append(requests, gpuOf(models))
		}
		if reason := Fits(v, replica("train", 0, "", wanting(v, "asked", requests...)), v.Node("a")); (reason == "") != assignable(asked, devices) {
			t.Fatalf("got %q", reason)
		}
	})
}
