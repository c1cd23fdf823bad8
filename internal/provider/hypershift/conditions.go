package hypershift

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/internal/provider/management"
)

// current reports whether a condition speaks of the NodePool's present spec.
func (n *nodePool) current(c management.Condition) bool {
	return c.Type != "" && (c.ObservedGeneration == 0 || c.ObservedGeneration >= n.Metadata.Generation)
}

// reconciled reports whether HyperShift has passed the present spec on to Cluster API. A NodePool has no
// observedGeneration of its own, and Ready is the condition that is written last. A pool that has
// never had a machine may lack it.
func (n *nodePool) reconciled() bool {
	of := n.Status.Conditions.Of
	return n.current(cmp.Or(of("Ready"), of("UpdatingPlatformMachineTemplate")))
}

func (n *nodePool) is(kind, status string) bool {
	c := n.Status.Conditions.Of(kind)
	return n.current(c) && c.Status == status
}

// troubles describes the conditions that fail, causes before their symptoms.
func (n *nodePool) troubles() []string {
	var kinds []string
	for _, c := range n.Status.Conditions {
		if strings.HasPrefix(c.Type, "Valid") {
			kinds = append(kinds, c.Type)
		}
	}
	var troubles []string
	for _, kind := range append(kinds, "ReconciliationActive", "UpdateManagementEnabled", "AWSSecurityGroupAvailable", "AllMachinesReady", "AllNodesHealthy") {
		// A pool without machines reports their health as False, for the reason AsExpected.
		if c := n.Status.Conditions.Of(kind); n.is(kind, "False") && c.Reason != "AsExpected" {
			troubles = append(troubles, strings.TrimSuffix(fmt.Sprintf("%s is False, %s: %s", kind, c.Reason, management.Brief(c.Message)), ": "))
		}
	}
	return troubles
}

func (n *nodePool) invalid() bool {
	return slices.ContainsFunc(n.Status.Conditions, func(c management.Condition) bool {
		return strings.HasPrefix(c.Type, "Valid") && n.is(c.Type, "False") && c.Reason != "AsExpected"
	})
}

// failure describes an upgrade in place that has failed. Its conditions are False, as after a good one.
func (n *nodePool) failure() string {
	for _, c := range n.Status.Conditions {
		if n.current(c) && c.Reason == "InplaceUpgradeFailed" {
			return fmt.Sprintf("HyperShift's upgrade in place has failed: %s; mend that node, or replace it with roll --node", management.Brief(c.Message))
		}
	}
	return ""
}

// withTrouble adds the first failing condition to a wait.
func (n *nodePool) withTrouble(waiting string) string {
	if troubles := n.troubles(); len(troubles) > 0 {
		return waiting + " (" + troubles[0] + ")"
	}
	return waiting
}

// waiting says what HyperShift still has to do for the pool, if anything.
func (n *nodePool) waiting(machines, replicas int) string {
	subject := "NodePool " + n.Metadata.Name
	updating := slices.ContainsFunc(n.Status.Conditions, func(c management.Condition) bool {
		return strings.HasPrefix(c.Type, "Updating") && n.is(c.Type, "True")
	})
	var waiting string
	switch {
	case n.invalid() || !n.reconciled():
		waiting = "HyperShift to act on " + subject
	case updating && !n.updatesOnDelete():
		waiting = "HyperShift to update the nodes of " + subject
	case machines != replicas:
		waiting = fmt.Sprintf("%s to go from %d machines to %d", subject, machines, replicas)
	case replicas > 0 && !n.is("Ready", "True"):
		waiting = subject + " to be ready"
	default:
		return ""
	}
	return n.withTrouble(waiting)
}

// updatesOnDelete reports whether HyperShift leaves outdated machines as they are.
func (n *nodePool) updatesOnDelete() bool {
	m := &n.Spec.Management
	return m.UpgradeType == replaceType && m.Replace != nil && m.Replace.Strategy == onDelete
}

// facts are the columns of oc get nodepools.
func (n *nodePool) facts() []pool.Fact {
	count := func(replicas *int32) string {
		if replicas == nil {
			return ""
		}
		return strconv.Itoa(int(*replicas))
	}
	of := n.Status.Conditions.Of
	return []pool.Fact{
		{Name: "Desired", Value: count(n.Spec.Replicas)},
		{Name: "Current", Value: count(n.Status.Replicas)},
		{Name: "Autoscaling", Value: of("AutoscalingEnabled").Status},
		{Name: "Autorepair", Value: of("AutorepairEnabled").Status},
		{Name: "Version", Value: n.Status.Version},
		{Name: "UpdatingVersion", Value: of("UpdatingVersion").Status},
		{Name: "UpdatingConfig", Value: of("UpdatingConfig").Status},
		{Name: "Message", Value: management.Brief(of("Ready").Message)},
	}
}
