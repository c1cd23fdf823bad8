package hypershift

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/view"
)

// machinesOf returns a pool's machines, in the order in which a shrink takes them.
//
// Cluster API shrinks the oldest outdated MachineSet first, and heeds the annotation that picks a Machine
// only within a set. So the machines of every later set are pinned.
func (in *inventory) machinesOf(n *nodePool, labels map[string]string) []pool.Machine {
	owned := slices.DeleteFunc(slices.Clone(in.machines.Items), func(m machine) bool {
		return m.Metadata.Annotations[poolKey] != n.Metadata.Namespace+"/"+n.Metadata.Name
	})
	deployment := named(in.deployments, n.Metadata.Name)
	// currency is 0 for a machine of an outdated set.
	currency := func(m *machine) int {
		if set := named(in.sets, m.set()); set != nil && deployment != nil && set.Spec.Template.Spec != deployment.Spec.Template.Spec {
			return 0
		}
		return 1
	}
	slices.SortFunc(owned, func(a, b machine) int {
		return cmp.Or(cmp.Compare(currency(&a), currency(&b)), in.setCreated(&a).Compare(in.setCreated(&b)), strings.Compare(a.set(), b.set()),
			cmp.Compare(a.worth(), b.worth()), b.Metadata.Created.Compare(a.Metadata.Created.Time), strings.Compare(a.Metadata.Name, b.Metadata.Name))
	})
	machines, oldest := make([]pool.Machine, len(owned)), ""
	for i := range owned {
		m, listed := &owned[i], &machines[i]
		if *listed = m.listed(); !listed.Leaving {
			oldest = cmp.Or(oldest, m.set())
		}
		listed.Group, listed.Labels, listed.Pinned, listed.Target = n.Metadata.Name, labels, m.set() != oldest, listed.Release
		if listed.Outdated = currency(m) == 0; listed.Outdated {
			listed.Target = deployment.Spec.Template.Spec.Version
		}
	}
	return machines
}

func (m *machine) set() string {
	if i := slices.IndexFunc(m.Metadata.Owners, func(o metav1.OwnerReference) bool { return o.Kind == "MachineSet" }); i >= 0 {
		return m.Metadata.Owners[i].Name
	}
	return ""
}

func (in *inventory) setCreated(m *machine) time.Time {
	if set := named(in.sets, m.set()); set != nil {
		return set.Metadata.Created.Time
	}
	// It was made after the sets were read.
	return m.Metadata.Created.Time
}

// worth is lowest for the Machine that Cluster API would delete first.
func (m *machine) worth() int {
	if _, picked := m.Metadata.Annotations[deleteFirst]; picked {
		return 0
	}
	if !m.healthy() {
		return 1
	}
	return 2
}

func (m *machine) failure() string {
	failure := cmp.Or(m.Status.FailureMessage, m.Status.Deprecated.V1Beta1.FailureMessage)
	if m.Status.Phase == "Failed" {
		return cmp.Or(failure, "no reason is given")
	}
	return failure
}

func (m *machine) healthy() bool {
	return m.Status.NodeRef != nil && m.failure() == "" && m.Status.Conditions.of("NodeHealthy").Status != "False"
}

func (m *machine) listed() pool.Machine {
	listed := pool.Machine{
		Machine: view.Machine{ID: m.Metadata.Name, Version: m.Spec.Version, Status: strings.ToLower(cmp.Or(m.Status.Phase, "Pending"))},
		Release: m.Spec.Version, Healthy: m.healthy(), Leaving: m.Metadata.Deleted != nil,
	}
	for _, address := range m.Status.Addresses {
		if address.Type == string(corev1.NodeInternalIP) {
			listed.Address = address.Address
		}
	}
	switch {
	case listed.Leaving:
		listed.State, listed.Status = view.MachineBusy, "deleting"
	case m.failure() != "":
		listed.State, listed.Status = view.MachineFailed, "failed: "+brief(m.failure())
	case m.Status.NodeRef == nil:
		listed.State = view.MachineBusy
		if cloud := m.Status.Conditions.of("InfrastructureReady"); strings.Contains(cloud.Message, "ReservationCapacityExceeded") {
			listed.Status += ": waiting for a slot in its reservation, which EC2 frees some minutes after an instance ends"
		} else if cloud.Status == "False" && cloud.Message != "" {
			listed.Status += ": " + brief(cloud.Message)
		}
	case !listed.Healthy:
		listed.Status = "unhealthy"
	}
	return listed
}
