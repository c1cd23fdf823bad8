package fit_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/cluster"
	"poolwright.dev/poolwright/internal/fit"
	"poolwright.dev/poolwright/internal/view"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/medley"
)

const (
	shop            = "shop"
	gpuDriver       = "gpu.example.com"
	equippedNodes   = 4
	podsPerEquipped = 14
)

var (
	diskDrivers = []string{"block.example.com", "files.example.com"}
	everything  = metav1.ListOptions{}
)

// judge shows fit and the scheduler one pod after another, and counts the verdicts.
type judge struct {
	*stage
	verdicts map[string]int
}

// try asks about the pod as the product reads it from the cluster. Prepare runs once the pod exists.
func (j *judge) try(pod *corev1.Pod, prepare func(*corev1.Pod)) {
	kube, err := cluster.Connect(j.config)
	j.check(err)
	v, err := kube.Read(j.Context())
	j.check(err)
	pod.Namespace = shop
	temptWithRefusedNodes(pod, v)
	created := j.create(pod)
	prepare(created)
	asked := view.PodOf(pod)
	chosen, refusal := j.verdict(created)
	for _, node := range v.Nodes() {
		reason := fit.Fits(v, asked, node)
		switch j.verdicts[reason]++; {
		case chosen == "" && reason == "":
			j.Errorf("%s fits on %s, but the scheduler says: %s", pod.Name, node.Name, refusal)
		case chosen == node.Name && reason != "":
			j.Errorf("the scheduler put %s on %s, which %s", pod.Name, chosen, reason)
		}
	}
	if placed := fit.NewScheduler(v, 0).Place(asked) != nil; placed != (chosen != "") {
		j.Errorf("%s: Place finds a node: %t, but the scheduler chose %q", pod.Name, placed, chosen)
	}
	if j.verdicts["pod placed: "+fmt.Sprint(chosen != "")]++; chosen == "" {
		j.check(j.client.CoreV1().Pods(shop).Delete(j.Context(), pod.Name, atOnce))
	}
}

func (j *judge) wantSeen(texts ...string) {
	j.Log(j.verdicts)
	for _, text := range append(texts, "pod placed: true", "pod placed: false") {
		seen := 0
		for verdict, count := range j.verdicts {
			if strings.Contains(verdict, text) {
				seen += count
			}
		}
		if seen < 3 {
			j.Errorf("%q came up %d times, so it went nearly untested", text, seen)
		}
	}
}

func plainNodes(seed uint64) (c medley.Cluster) {
	for i := range equippedNodes {
		c.Nodes = append(c.Nodes, machine.Spec{Name: fmt.Sprintf("node-%d-%d", seed, i)}.Node())
	}
	return c
}

func TestAttachmentLimitsAgreeWithTheScheduler(t *testing.T) {
	j := &judge{newStage(t), map[string]int{}}
	storage := j.client.StorageV1()
	t.Cleanup(func() {
		j.check(storage.CSINodes().DeleteCollection(context.WithoutCancel(t.Context()), atOnce, everything))
	})
	const disks = 14
	for i := range disks {
		j.bindDisk(fmt.Sprint("disk-", i), diskDrivers[i%4/3])
	}
	for seed := range uint64(max(*pairs/125, 1)) {
		dice, nodes := medley.Dice(rand.New(rand.NewPCG(seed, 1)).IntN), plainNodes(seed)
		for _, node := range nodes.Nodes {
			limits := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
			for i, driver := range diskDrivers {
				entry := storagev1.CSINodeDriver{Name: driver, NodeID: node.Name}
				if i == 0 || dice(2) == 0 {
					entry.Allocatable = &storagev1.VolumeNodeResources{Count: new(int32(dice(4)))}
				}
				limits.Spec.Drivers = append(limits.Spec.Drivers, entry)
			}
			_, err := storage.CSINodes().Create(t.Context(), limits, create)
			j.check(err)
		}
		j.show(nodes)
		for i := range podsPerEquipped {
			pod := workload.BarePod(fmt.Sprintf("seed-%d-pod-%d", seed, i), workload.Pod{})
			for mount := range 1 + dice(3) {
				claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: fmt.Sprint("disk-", dice(disks))}
				pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: fmt.Sprint("v", mount), VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
			}
			j.try(pod, func(*corev1.Pod) {})
		}
	}
	j.wantSeen(diskDrivers...)
}

func (s *stage) bindDisk(name, driver string) {
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{Capacity: size, AccessModes: modes}}
	volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}
	s.bind([]*corev1.PersistentVolume{volume}, []*corev1.PersistentVolumeClaim{{
		ObjectMeta: metav1.ObjectMeta{Namespace: shop, Name: name},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}})
}

func selecting(expression string) []resourcev1.DeviceSelector {
	if expression == "" {
		return nil
	}
	return []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: expression}}}
}

func drawSlice(dice medley.Dice, node string, generation int64) *resourcev1.ResourceSlice {
	slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(node, "-", generation)}, Spec: resourcev1.ResourceSliceSpec{
		Driver: gpuDriver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, Generation: generation, ResourceSliceCount: 1},
	}}
	for i := range dice(6) {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{
			Name:       fmt.Sprint("gpu-", i),
			Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"model": {StringValue: new(medley.Pick(dice, "small", "large"))}},
			Capacity:   map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse(medley.Pick(dice, "24Gi", "80Gi"))}},
		})
	}
	return slice
}

func drawClaim(dice medley.Dice) (spec resourcev1.ResourceClaimSpec) {
	draw := func(name string) resourcev1.DeviceSubRequest {
		r := resourcev1.DeviceSubRequest{Name: name, DeviceClassName: medley.Pick(dice, "gpu", "gpu", "large"), Selectors: selecting(medley.Pick(dice,
			"", "", `device.capacity["`+gpuDriver+`"].memory.compareTo(quantity("40Gi")) > 0`))}
		if r.Count = int64(medley.Pick(dice, 1, 1, 1, 2, 0)); r.Count == 0 {
			r.AllocationMode = resourcev1.DeviceAllocationModeAll
		}
		return r
	}
	for i := range medley.Pick(dice, 1, 1, 2) {
		request := resourcev1.DeviceRequest{Name: fmt.Sprint("request-", i)}
		if r := draw("first"); dice(4) == 0 {
			request.FirstAvailable = []resourcev1.DeviceSubRequest{r, draw("second")}
		} else {
			request.Exactly = &resourcev1.ExactDeviceRequest{DeviceClassName: r.DeviceClassName, Selectors: r.Selectors, Count: r.Count, AllocationMode: r.AllocationMode}
		}
		spec.Devices.Requests = append(spec.Devices.Requests, request)
	}
	return spec
}

func TestDeviceClaimsAgreeWithTheScheduler(t *testing.T) {
	j := &judge{newStage(t), map[string]int{}}
	api, ctx := j.client.ResourceV1(), t.Context()
	for name, expression := range map[string]string{"gpu": `device.driver == "` + gpuDriver + `"`, "large": `device.attributes["` + gpuDriver + `"].model == "large"`} {
		class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: resourcev1.DeviceClassSpec{Selectors: selecting(expression)}}
		_, err := api.DeviceClasses().Create(ctx, class, create)
		j.check(err)
	}
	t.Cleanup(func() { j.check(api.DeviceClasses().DeleteCollection(context.WithoutCancel(ctx), atOnce, everything)) })
	for seed := range uint64(max(*pairs/100, 1)) {
		dice, nodes := medley.Dice(rand.New(rand.NewPCG(seed, 2)).IntN), plainNodes(seed)
		for _, node := range nodes.Nodes {
			for generation := range int64(medley.Pick(dice, 1, 1, 2)) {
				_, err := api.ResourceSlices().Create(ctx, drawSlice(dice, node.Name, generation), create)
				j.check(err)
			}
		}
		shared := metav1.ObjectMeta{Name: fmt.Sprint("shared-", seed)}
		_, err := api.ResourceClaims(shop).Create(ctx, &resourcev1.ResourceClaim{ObjectMeta: shared, Spec: drawClaim(dice)}, create)
		j.check(err)
		j.show(nodes)
		for i := range podsPerEquipped {
			pod := workload.BarePod(fmt.Sprintf("seed-%d-pod-%d", seed, i), workload.Pod{})
			if dice(4) == 0 {
				pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpus", ResourceClaimName: &shared.Name}}
				j.try(pod, func(*corev1.Pod) {})
				continue
			}
			template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: drawClaim(dice)}}
			_, err := api.ResourceClaimTemplates(shop).Create(ctx, template, create)
			j.check(err)
			pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpus", ResourceClaimTemplateName: &template.Name}}
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/claim"}}
			j.try(pod, func(created *corev1.Pod) { j.generateClaim(created, template) })
		}
	}
	j.wantSeen("device of class gpu", "device of class large", "ResourceClaim shared")
}

// generateClaim does the work of the ResourceClaim controller, which the sandbox does not run, and lifts the pod's gate.
func (s *stage) generateClaim(pod *corev1.Pod, template *resourcev1.ResourceClaimTemplate) {
	claim := &resourcev1.ResourceClaim{Spec: template.Spec.Spec, ObjectMeta: metav1.ObjectMeta{
		GenerateName: pod.Name + "-gpus-", Annotations: map[string]string{resourcev1.PodResourceClaimAnnotation: "gpus"},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))},
	}}
	claim, err := s.client.ResourceV1().ResourceClaims(shop).Create(s.Context(), claim, create)
	s.check(err)
	s.patch(pod, fmt.Sprintf(`{"status":{"resourceClaimStatuses":[{"name":"gpus","resourceClaimName":%q}]}}`, claim.Name), "status")
	s.patch(pod, `{"spec":{"schedulingGates":null}}`)
}
