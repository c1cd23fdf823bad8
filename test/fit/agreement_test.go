// Package fit_test holds internal/fit to the verdicts of the real kube-scheduler.
package fit_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"poolwright.dev/poolwright/internal/fit"
	"poolwright.dev/poolwright/internal/view"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/medley"
)

var pairs = flag.Int("pairs", 500, "how many pairs of a pod and a cluster to try")

const podsPerCluster = 10

func TestFitAgreesWithTheScheduler(t *testing.T) {
	s := newStage(t)
	s.bind(medley.Volumes())
	var placed int
	var reasons []string
	for seed := range uint64(*pairs / podsPerCluster) {
		dice := medley.Dice(rand.New(rand.NewPCG(seed, 0)).IntN)
		cluster := dice.Cluster()
		for i := 4; i < len(cluster.Pods); i += 5 {
			cluster.Pods[i].DeletionTimestamp = new(metav1.Now())
		}
		v := s.show(cluster)
		for i := range podsPerCluster {
			drawn := dice.Pod(fmt.Sprintf("seed-%d-pod-%d", seed, i))
			temptWithRefusedNodes(drawn, v)
			created := s.create(drawn)
			pod := view.PodOf(created)
			chosen, refusal := s.verdict(created)
			for _, node := range v.Nodes() {
				reason := fit.Fits(v, pod, node)
				reasons = append(reasons, reason)
				switch {
				case chosen == "" && reason == "":
					t.Errorf("%s fits on %s, but the scheduler says: %s", pod.Name, node.Name, refusal)
				case chosen == node.Name && reason != "":
					t.Errorf("the scheduler put %s on %s, which %s", pod.Name, chosen, reason)
				}
			}
			if booked := fit.NewScheduler(v, 0).Place(pod) != nil; booked != (chosen != "") {
				t.Errorf("%s: Place finds a node: %t, but the scheduler chose %q", pod.Name, booked, chosen)
			}
			if chosen == "" {
				s.check(s.client.CoreV1().Pods(pod.Namespace).Delete(t.Context(), pod.Name, atOnce))
				continue
			}
			if best := s.favourites(v, pod); !slices.Contains(best, chosen) {
				t.Errorf("the scheduler put %s on %s, but Place scores %v highest", pod.Name, chosen, best)
			}
			// The pod stays, so the next one meets another cluster.
			placed, pod.Node = placed+1, chosen
			v.SetPod(pod)
		}
	}
	t.Logf("%d pairs: %d placed, %d unschedulable; %d verdicts on nodes", *pairs, placed, *pairs-placed, len(reasons))
	if min(placed, *pairs-placed) < *pairs/4 {
		t.Errorf("%d of %d pods were placed; each verdict should make up a quarter at least", placed, *pairs)
	}
	for _, constraint := range []string{
		"node selector", "volume", "not Ready", "cordoned", "taint", "CPU", "memory", "storage", "gpu", "another pod",
		"host port", "lacks label", "anti-affinity", "its pod affinity", "topology spread",
	} {
		if !slices.ContainsFunc(reasons, func(reason string) bool { return strings.Contains(reason, constraint) }) {
			t.Errorf("no node was refused for %q, so that filter went untested", constraint)
		}
	}
}

// temptWithRefusedNodes makes the pod prefer the nodes that Fits refuses. If the scheduler would
// take one of them it now tends to, so a wrong refusal shows even when other nodes have room.
func temptWithRefusedNodes(pod *corev1.Pod, v *view.View) {
	refused := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn}
	for _, node := range v.Nodes() {
		if fit.Fits(v, view.PodOf(pod), node) != "" {
			refused.Values = append(refused.Values, node.Name)
		}
	}
	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &corev1.Affinity{}
	}
	if pod.Spec.Affinity.NodeAffinity == nil {
		pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	preferred := &pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	*preferred = append(*preferred, corev1.PreferredSchedulingTerm{
		Weight: 100, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{refused}},
	})
}

// favourites returns the nodes among which Place draws.
func (s *stage) favourites(v *view.View, pod *view.Pod) []string {
	var names []string
	for seed := range uint64(64) {
		scheduler := fit.NewScheduler(v, seed)
		scheduler.AbsoluteBalance = s.absoluteBalance
		if node := scheduler.Place(pod); node != nil && !slices.Contains(names, node.Name) {
			names = append(names, node.Name)
		}
	}
	return names
}

func TestPlaceSpreadsReplicasAsTheSchedulerDoes(t *testing.T) {
	s := newStage(t)
	var cluster medley.Cluster
	for i, cpus := range []string{"4", "8", "16", "32", "8", "16", "6"} {
		spec := machine.Spec{
			Name:        fmt.Sprintf("node-%d", i),
			Labels:      map[string]string{corev1.LabelTopologyZone: fmt.Sprintf("zone-%d", i%3)},
			Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpus)},
		}
		if i == 1 {
			spec.Taints = []corev1.Taint{{Key: view.OutdatedTaint, Effect: corev1.TaintEffectPreferNoSchedule}}
		}
		cluster.Nodes = append(cluster.Nodes, spec.Node())
	}
	v := s.show(cluster)
	deployments := s.client.AppsV1().Deployments(metav1.NamespaceDefault)
	_, err := deployments.Create(t.Context(), workload.Deployment("web", 0, workload.Pod{CPU: "1500m", Memory: "2Gi"}), create)
	s.check(err)
	for replicas := 1; replicas <= 30; replicas++ {
		_, err := deployments.Patch(t.Context(), "web", types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas), metav1.PatchOptions{})
		s.check(err)
		var added view.Pod
		s.await("another replica", func(context.Context) (bool, error) {
			for pod := range s.read().Pods() {
				if v.Pod(pod.Key) == nil && pod.Node != "" {
					added = *pod
				}
			}
			return added.Node != "", nil
		})
		if best := s.favourites(v, &added); !slices.Contains(best, added.Node) {
			t.Errorf("the scheduler put replica %d on %s, but Place scores %v highest", replicas, added.Node, best)
		}
		v.SetPod(&added)
	}
}
