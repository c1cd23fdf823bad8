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

func (in *inventory) owned(n *nodePool) []machine {
	return slices.DeleteFunc(slices.Clone(in.machines.Items), func(m machine) bool {
		return m.Metadata.Annotations[poolKey] != n.Metadata.Namespace+"/"+n.Metadata.Name
	})
}

// setsOf returns the MachineSets of a MachineDeployment.
func (in *inventory) setsOf(deployment string) []machineGroupObject {
	return slices.DeleteFunc(slices.Clone(in.sets.Items), func(set machineGroupObject) bool { return set.Metadata.owner("MachineDeployment") != deployment })
}

// hasOutdatedSet reports whether an outdated MachineSet of a MachineDeployment still asks for machines.
func (in *inventory) hasOutdatedSet(deployment *machineGroupObject) bool {
	return slices.ContainsFunc(in.setsOf(deployment.Metadata.Name), func(set machineGroupObject) bool {
		return set.Spec.Replicas > 0 && set.Spec.Template.Spec != deployment.Spec.Template.Spec
	})
}

// machinesOf returns a pool's machines, first those that a shrink loses least by.
func (in *inventory) machinesOf(n *nodePool, labels map[string]string, kept notes) []pool.Machine {
	owned := in.owned(n)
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
	machines := make([]pool.Machine, len(owned))
	for i := range owned {
		m, listed := &owned[i], &machines[i]
		*listed = m.listed()
		listed.Group, listed.Labels, listed.Target, listed.MadeWith = n.Metadata.Name, labels, listed.Release, kept.madeWith(listed.ID)
		if listed.Outdated = currency(m) == 0; listed.Outdated {
			listed.Target = deployment.Spec.Template.Spec.Version
		}
	}
	return machines
}

func (m *machine) set() string { return m.Metadata.owner("MachineSet") }

func (m *metadata) owner(kind string) string {
	if i := slices.IndexFunc(m.Owners, func(o metav1.OwnerReference) bool { return o.Kind == kind }); i >= 0 {
		return m.Owners[i].Name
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
