package view

import "slices"

// nodePods holds the pods bound to one node name, which may be known before the Node is.
type nodePods struct {
	// index is the Node's index in View.Nodes, or -1.
	index     int
	requested Resources
	// withoutCPU and withoutMemory count the pods that request none.
	withoutCPU, withoutMemory int64
	claims                    int
	name                      string
	pods                      []*Pod
	summary                   Load
	// changes counts the changes of the pods or their budgets; summary is current as of summarised.
	changes, summarised uint64
}

// Load summarises the movable pods of a node, so that choosing among thousands of nodes
// reads no pod.
type Load struct {
	// Pods counts the movable pods that are not stopping yet.
	Pods int
	// Requested is the sum of their requests.
	Requested Resources
	// Demands counts the ready ones under each disruption budget.
	Demands []Demand
	// Protected is set when one of them asks not to be disrupted, or belongs to a Job.
	Protected bool
	// Constrained is set when only few nodes may suit one of them.
	Constrained bool
}

// PodsRevision changes whenever a node's pods, or the budgets that select them, change.
type PodsRevision struct {
	of      *nodePods
	changes uint64
}

// PodsRevision returns the current revision of a node of a View.
func (n *Node) PodsRevision() PodsRevision { return PodsRevision{n.nodePods, n.nodePods.changes} }

// Demand is how many evictions a drain needs from one disruption budget.
type Demand struct {
	Budget *DisruptionBudget
	Pods   int
}

// count adds a pod to the sums, or with a negative sign takes it out.
func (r *nodePods) count(pod *Pod, sign int64) {
	r.requested = r.requested.combine(pod.Needs.Requests, sign)
	r.claims += int(sign) * pod.Needs.VolumeClaimCount()
	r.changes++
	if pod.Needs.Requests.MilliCPU == 0 {
		r.withoutCPU += sign
	}
	if pod.Needs.Requests.Memory == 0 {
		r.withoutMemory += sign
	}
}

func (r *nodePods) load() *Load {
	if r.summarised == r.changes {
		return &r.summary
	}
	load := Load{Demands: r.summary.Demands[:0]}
	for _, pod := range r.pods {
		if !pod.Movable() || pod.Stopping() {
			continue
		}
		load.Pods++
		load.Requested = load.Requested.Plus(pod.Needs.Requests)
		load.Protected, load.Constrained = load.Protected || pod.Protected || !pod.ProtectedUntil.IsZero() || pod.Workload.Kind == "Job", load.Constrained || pod.Needs.Constrained()
		if !pod.Ready {
			continue
		}
		for _, budget := range pod.Budgets() {
			i := slices.IndexFunc(load.Demands, func(d Demand) bool { return d.Budget == budget })
			if i < 0 {
				i, load.Demands = len(load.Demands), append(load.Demands, Demand{Budget: budget})
			}
			load.Demands[i].Pods++
		}
	}
	r.summary, r.summarised = load, r.changes
	return &r.summary
}

// insertPod keeps pods in order, which makes every decision independent of the order of events.
func insertPod(pods []*Pod, pod *Pod) []*Pod { return insertSorted(pods, pod, ComparePods) }

func insertSorted[T any](items []T, item T, compare func(a, b T) int) []T {
	i, _ := slices.BinarySearchFunc(items, item, compare)
	return slices.Insert(items, i, item)
}

func removePod(pods []*Pod, pod *Pod) []*Pod {
	if i := indexOfPod(pods, pod); i >= 0 {
		return slices.Delete(pods, i, i+1)
	}
	return pods
}

// indexOfPod returns -1 for a pod that is not there. In a short list, comparing pointers is faster than comparing names.
func indexOfPod(pods []*Pod, pod *Pod) int {
	const short = 256
	if len(pods) <= short {
		return slices.Index(pods, pod)
	}
	if i, found := slices.BinarySearchFunc(pods, pod, ComparePods); found {
		return i
	}
	return -1
}
