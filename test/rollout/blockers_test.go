package rollout_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/workload"
)

func withEmptyDir(spec *corev1.PodSpec) {
	spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
}

var doNotDisrupt = map[string]string{"karpenter.sh/do-not-disrupt": "true"}

func plantLocalVolume(r *rig) {
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	onlyHere := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"n-2"}}
	r.create(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Spec: corev1.PersistentVolumeSpec{
		Capacity: size, AccessModes: modes,
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onlyHere}}},
		}},
	}}, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
		VolumeName: "disk", AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size},
	}})
	r.place("db", "n-2", workload.Pod{Edit: func(spec *corev1.PodSpec) {
		spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	}})
}

// planted is one kind of blocker on a cluster of four nodes, and the flags that get past it, if any do.
type planted struct {
	name, reason, object, left string
	plant                      func(*rig)
	past                       []string
}

var blockers = []planted{
	{"UnsatisfiableBudgetStallsOnlyItsOwnNodes", "BudgetAllowsNoDisruption", "default/db", "n-2 n-3", func(r *rig) {
		r.place("db", "n-2 n-3", workload.Pod{})
		r.create(workload.PDB("db", "0"))
	}, nil},
	{"PodUnderTwoBudgets", "MultipleBudgets", "default/db-1", "n-2", func(r *rig) {
		r.place("db", "n-2", workload.Pod{})
		second := workload.PDB("db", "1")
		second.Name = "everything"
		r.create(workload.PDB("db", "1"), second)
	}, nil},
	{"UnhealthyWorkloadHasSpentItsBudget", "UnhealthyWorkload", "default/db", "n-2 n-3", func(r *rig) {
		r.place("db", "n-2 n-3", workload.Pod{CPU: "1", Edit: func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{"db": "true"} }, AntiAffinity: true})
		r.kubectl("label", "node", "n-2", "n-3", "db=true")
		r.kubectl("scale", "deployment", "db", "--replicas", "3")
		r.must(workload.Create(r.ctx, r.Client, workload.PDB("db", "1")))
		r.until("the third pod to find no node, and the budget to count it", func() bool {
			return strings.Contains(r.kubectl("get", "pods", "-o", "yaml"), "Unschedulable") &&
				r.kubectl("get", "pdb", "db", "-o", "jsonpath={.status.expectedPods} {.status.currentHealthy}") == "3 2"
		})
	}, nil},
	{"EvictedPodWouldHaveNowhereToRun", "PodFitsNowhere", "default/trainer-1", "n-2", func(r *rig) {
		r.kubectl("label", "node", "n-2", "gpu=true")
		r.place("trainer", "n-2", workload.Pod{NodeSelector: map[string]string{"gpu": "true"}})
	}, []string{"--allow-pending"}},
	{"UnmanagedPod", "UnmanagedPod", "default/debug", "n-2", func(r *rig) {
		r.create(workload.BarePod("debug", workload.Pod{Node: "n-2"}))
	}, []string{"--delete-unmanaged-pods"}},
	{"EmptyDirData", "EmptyDirData", "default/cache-1", "n-2", func(r *rig) {
		r.place("cache", "n-2", workload.Pod{Edit: withEmptyDir})
	}, []string{"--delete-emptydir-data"}},
	{"LocalVolume", "LocalVolume", "default/db-1", "n-2", plantLocalVolume, []string{"--allow-pending"}},
	{"ProtectedJobWithoutADeadline", "ProtectedPod", "default/train-1", "n-2", func(r *rig) {
		r.place("train", "n-2", workload.Pod{Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}})
	}, nil},
	{"AnothersCordon", "CordonedByOthers", "n-2", "n-2", func(r *rig) { r.kubectl("cordon", "n-2") }, []string{"--include-cordoned"}},
	{"BudgetThatOthersHaveSpent", "NodeBudgetSpent", "pool=workers", "n-1 n-2 n-3 n-4", func(r *rig) {
		r.kubectl("cordon", "n-1", "n-4")
	}, nil},
	{"BudgetOfZero", "NodeBudgetZero", "hold", "n-2", func(r *rig) {
		r.kubectl("label", "node", "n-2", "hold=true")
		r.kubectl("create", "configmap", "-n", "kube-system", "ibm-cluster-update-configuration", "--from-literal",
			`hold={"MaxUnavailablePercentage": 0, "NodeSelectorKey": "hold", "NodeSelectorValue": "true"}`)
	}, nil},
}

func (a answer) blocked() (nodes, causes []string) {
	for _, b := range a.Blockers {
		nodes, causes = append(nodes, b.Nodes...), append(causes, b.Reason+" "+b.Object)
	}
	return slices.Compact(slices.Sorted(slices.Values(nodes))), causes
}

func TestForecastNamesExactlyTheNodesThatTheRunLeaves(t *testing.T) {
	t.Parallel()
	for _, b := range blockers {
		t.Run(b.name, func(t *testing.T) {
			r := newRig(t, 4)
			r.place("web", "n-1 n-2 n-3 n-4", workload.Pod{})
			b.plant(r)
			cordoned, judge := r.cordoned(), r.watch(2)
			flags := []string{"--max-unavailable", "2", "-o", "json"}
			forecast := r.roll(append(flags, "--dry-run")...).exits(3).answer()
			run := r.roll(flags...).exits(3).answer()

			want := strings.Fields(b.left)
			for source, a := range map[string]answer{"forecast": forecast, "run": run} {
				if nodes, causes := a.blocked(); !slices.Equal(nodes, want) || !slices.Contains(causes, b.reason+" "+b.object) {
					t.Errorf("the %s has %v blocked by %v, want %v by %s %s", source, nodes, causes, want, b.reason, b.object)
				}
			}
			rest := slices.DeleteFunc([]string{"n-1", "n-2", "n-3", "n-4"}, func(n string) bool { return slices.Contains(want, n) })
			r.expectUpdated(strings.Join(rest, " "))
			if turns := judge().Turns; len(turns) != len(rest) {
				t.Errorf("%d nodes were cordoned, want only the %d that could drain", len(turns), len(rest))
			}
			if b.past != nil {
				r.roll(append(flags, b.past...)...).exits(0)
				r.expectUpdated("n-1 n-2 n-3 n-4")
			}
			r.expectCordoned(strings.Join(cordoned, " "))
		})
	}
}

func TestForecastOfAHealthyClusterNamesNoBlockerAndWritesNothing(t *testing.T) {
	r := newRig(t, 4)
	r.create(workload.DaemonSet("agent", workload.Pod{Edit: withEmptyDir}), workload.Deployment("web", 8, workload.Pod{}), workload.PDB("web", "1"),
		workload.StatefulSet("db", 3, workload.Pod{AntiAffinity: true}), workload.PDB("db", "1"))
	judge := r.watch(0)
	forecast := r.start("roll", "--dry-run", "-o", "json").exits(0).answer()
	if len(forecast.Blockers) > 0 || len(forecast.Nodes) != 4 || forecast.Evictions < 11 {
		t.Errorf("the forecast is %+v, want four nodes, at least 11 evictions and no blocker", forecast)
	}
	for call := range judge().Calls {
		if !strings.HasPrefix(call, "list ") && !strings.HasPrefix(call, "get ") {
			t.Errorf("the forecast made the call %q", call)
		}
	}
}

func TestTimeoutGivesBackANodeWhosePodHasNotStopped(t *testing.T) {
	r := newRig(t, 2)
	r.place("web", "n-1", workload.Pod{})
	r.must(machine.PowerOff(r.ctx, r.Client, "n-1"))
	p := r.roll("--timeout", "4s").exits(1, "web-1 is stopping", "before --timeout")
	r.expectUpdated("")
	r.expectCordoned("")
	if strings.Contains(p.out.String(), "Blocked") {
		t.Error("a pod inside its grace period is named as a blocker")
	}
}
