package view

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// recentFlocks bounds the search for a pod's flock, as a cohort may hold thousands of unlike
// pods. A miss only costs a second flock of the same kind.
const recentFlocks = 8

// PodGroup is pods that a scheduler cannot tell apart. Their selectors are parsed once, and they
// are counted by node, so that placing a pod reads no other pod.
type PodGroup struct {
	Namespace string
	Labels    map[string]string
	Needs     *Needs
	Daemon    bool
	// Terms holds the pod affinity and anti-affinity of Needs.
	Terms []Term

	view   *View
	cohort *cohort
	// presence is in order of node name.
	presence  []PodCount
	selection *Selection
	spread    []*PodSelector
	siblings  *PodSelector
}

// PodCount is how many pods of a flock are on one node.
type PodCount struct {
	// Pods includes those that are Stopping.
	Pods, Stopping int32

	host *residents
}

// Node is the node's place in View.Nodes; -1 for unscheduled pods and those whose Node is gone.
func (p PodCount) Node() int { return p.host.place }

// PodCounts says where the pods are. It is empty for a flock that is not part of a View.
func (f *PodGroup) PodCounts() []PodCount { return f.presence }

// PodGroupOf returns the flock of a pod, which need not be in the View.
func (v *View) PodGroupOf(pod *Pod) *PodGroup {
	if f := pod.flock; f != nil && f.view == v && f.holds(pod) && f.cohort.describes(pod) {
		return f
	}
	if c := v.cohorts[Key{pod.Namespace, labels.Set(pod.Labels).String()}]; c != nil {
		if f := c.flockLike(pod); f != nil {
			return f
		}
	}
	return v.newFlock(pod)
}

func (v *View) newFlock(pod *Pod) *PodGroup {
	return &PodGroup{
		Namespace: pod.Namespace, Labels: pod.Labels, Needs: pod.Needs, Daemon: pod.Daemon,
		Terms: termsOf(pod.Namespace, pod.Needs.Affinity),
		view:  v,
	}
}

func (f *PodGroup) holds(pod *Pod) bool {
	return len(f.presence) > 0 && f.Needs == pod.Needs && f.Daemon == pod.Daemon
}

func (c *cohort) describes(pod *Pod) bool {
	return c.key.Namespace == pod.Namespace && sameLabels(c.labels, pod.Labels)
}

func sameLabels(a, b map[string]string) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer() || maps.Equal(a, b)
}

func (c *cohort) flockLike(pod *Pod) *PodGroup {
	for _, f := range slices.Backward(c.flocks[max(0, len(c.flocks)-recentFlocks):]) {
		if f.Daemon == pod.Daemon && (f.Needs == pod.Needs || reflect.DeepEqual(f.Needs, pod.Needs)) {
			return f
		}
	}
	return nil
}

// flockFor finds or makes the flock of a pod of cohort c.
func (v *View) flockFor(c *cohort, pod *Pod) *PodGroup {
	if f := pod.flock; f != nil && f.cohort == c && f.holds(pod) {
		return f
	}
	if f := c.flockLike(pod); f != nil {
		return f
	}
	f := v.newFlock(pod)
	f.cohort, c.flocks = c, append(c.flocks, f)
	v.indexTerms(f)
	return f
}

func (v *View) dropIfDeserted(f *PodGroup) {
	if len(f.presence) == 0 {
		f.cohort.flocks = without(f.cohort.flocks, f)
		v.unindexTerms(f)
		v.release(f.selection)
		f.selection = nil
		v.dropIfEmpty(f.cohort)
	}
}

// count adds a pod on host to the flock, or with a negative sign takes it away.
func (f *PodGroup) count(pod *Pod, host *residents, sign int32) {
	i, found := slices.BinarySearchFunc(f.presence, pod.Node, func(p PodCount, node string) int {
		return cmp.Compare(p.host.name, node)
	})
	if !found {
		f.presence = slices.Insert(f.presence, i, PodCount{host: host})
	}
	f.presence[i].Pods += sign
	if pod.Stopping() {
		f.presence[i].Stopping += sign
	}
	if f.presence[i].Pods == 0 {
		f.presence = slices.Delete(f.presence, i, i+1)
	}
}
