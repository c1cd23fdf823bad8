package hypershift

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// someTime stands for every transition's, so that a status which says nothing new is not written again.
const someTime = "2026-01-01T00:00:00Z"

// condition is true if it has no reason to be false.
type condition struct{ kind, reason, message string }

func (c condition) object() object {
	status := map[bool]string{true: "True", false: "False"}[c.reason == ""]
	return object{"type": c.kind, "status": status, "reason": cmp.Or(c.reason, "AsExpected"), "message": c.message, "lastTransitionTime": someTime}
}

func flag(kind string, on bool) condition {
	if on {
		return condition{kind: kind}
	}
	return condition{kind: kind, reason: "AsExpected"}
}

// faultOf returns the condition that keeps HyperShift from acting on a spec, or nil.
func (c *Cluster) faultOf(n *nodePool) *condition {
	cluster := version.MustParseGeneric(c.config.Version)
	switch wanted, err := version.ParseGeneric(n.version()); {
	case err != nil:
		return &condition{"ValidReleaseImage", "ValidationFailed", "Failed to get release image " + n.Spec.Release.Image}
	// The ceiling is the minor version that the cluster last completed, whatever it is upgrading to.
	case wanted.Minor() > cluster.Minor():
		return &condition{"ValidReleaseImage", "ValidationFailed", "The release is newer than the control plane's"}
	case n.Spec.Platform.AWS.Placement.CapacityReservation.ID != "" && cluster.LessThan(version.MajorMinor(4, 19)):
		return &condition{"ValidPlatformConfig", "ValidationFailed", "A capacity reservation needs a hosted cluster of 4.19 or later"}
	case n.Spec.PausedUntil == "true":
		return &condition{"ReconciliationActive", "ReconciliationPaused", "Reconciliation paused until field removed"}
	}
	return nil
}

func (c *Cluster) statusOf(p *pool, n *nodePool, fault *condition) object {
	var conditions []object
	add := func(generation int64, list ...condition) {
		for _, condition := range list {
			written := condition.object()
			written["observedGeneration"], conditions = generation, append(conditions, written)
		}
	}
	add(n.Metadata.Generation, flag("AutoscalingEnabled", n.Spec.AutoScaling != nil), flag("AutorepairEnabled", n.Spec.Management.AutoRepair))
	for _, kind := range []string{"ReconciliationActive", "ValidReleaseImage", "ValidPlatformConfig"} {
		if fault != nil && fault.kind == kind {
			add(n.Metadata.Generation, *fault)
		} else {
			add(n.Metadata.Generation, flag(kind, true))
		}
	}
	if p.accepted == nil {
		return object{"conditions": conditions}
	}
	available := p.count((*instance).available)
	oldVersion := p.count(func(m *instance) bool { return m.template.version != p.template.version }) > 0
	oldTemplate := !n.inPlace() && p.count(func(m *instance) bool { return m.template.name != p.template.name }) > 0
	if !oldVersion && available == p.replicas {
		p.version = p.template.version
	}
	updating := flag("UpdatingVersion", oldVersion)
	if oldVersion && n.inPlace() && c.upgradeFailure != "" {
		updating.reason, updating.message = "InplaceUpgradeFailed", c.upgradeFailure
	}
	ready := flag("Ready", true)
	if available < p.replicas {
		ready.reason, ready.message = "WaitingForAvailableMachines", fmt.Sprintf("Minimum availability requires %d replicas, current %d available", p.replicas, available)
	}
	add(p.accepted.Metadata.Generation, updating, flag("UpdatingConfig", false), flag("UpdatingPlatformMachineTemplate", oldTemplate),
		p.machinesReady(), flag("AllNodesHealthy", len(p.machines) > 0), ready)
	return object{"conditions": conditions, "replicas": available, "version": p.version}
}

func (p *pool) machinesReady() condition {
	if len(p.machines) == 0 {
		return condition{"AllMachinesReady", "AsExpected", "NodePool set to no replicas"}
	}
	c, lines := condition{kind: "AllMachinesReady"}, []string{""}
	for _, m := range p.machines {
		if cloud := m.infrastructure(); cloud.reason != "" {
			c.reason, lines = cloud.reason, append(lines, fmt.Sprintf("Machine %s: %s: %s", m.name, cloud.reason, cloud.message))
		}
	}
	if c.reason != "" {
		c.message = fmt.Sprintf("%d of %d machines are not ready%s\n", len(lines)-1, len(p.machines), strings.Join(lines, "\n"))
	}
	return c
}

func (m *instance) infrastructure() condition {
	c := condition{kind: "Ready"}
	switch {
	case m.trouble != "":
		c.reason, c.message = "InstanceProvisionFailed", m.trouble
	case m.stage == failed:
		c.reason, c.message = "InstanceTerminated", `EC2 instance state "terminated" is unexpected`
	case m.id == "":
		c.reason = "InstanceNotReady"
	}
	return c
}

// awsMachine is the patch by which the AWS provider tells Cluster API of an instance.
func (m *instance) awsMachine() object {
	cloud := m.infrastructure()
	status := object{"ready": cloud.reason == "", "conditions": []object{cloud.object()}}
	patch := object{"metadata": object{"finalizers": []string{finalizer}}, "status": status}
	if m.id != "" {
		patch["spec"], status["addresses"] = object{"providerID": m.providerID()}, []object{{"type": "InternalIP", "address": m.address}}
	}
	if m.stage == failed {
		status["failureReason"], status["failureMessage"] = "UpdateError", cloud.message
	}
	return patch
}
