package hypershift

import (
	"cmp"
	"fmt"
	"slices"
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
	case n.Spec.PausedUntil == "true":
		return &condition{"ReconciliationActive", "ReconciliationPaused", "Reconciliation paused until field removed"}
	case err != nil:
		return &condition{"ValidReleaseImage", "ValidationFailed", "Failed to get release image " + n.Spec.Release.Image}
	case wanted.GreaterThan(cluster):
		return &condition{"ValidReleaseImage", "ValidationFailed", "The release is newer than the control plane's"}
	case n.Spec.Platform.AWS.Placement.CapacityReservation.ID != "" && cluster.LessThan(version.MajorMinor(4, 19)):
		return &condition{"ValidPlatformConfig", "ValidationFailed", "A capacity reservation needs a hosted cluster of 4.19 or later"}
	}
	return nil
}

func (p *pool) statusOf(n *nodePool, fault *condition) object {
	var conditions []object
	add := func(generation int64, list ...condition) {
		for _, c := range list {
			written := c.object()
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
	available, newest := p.count(nil, (*instance).available), p.newest()
	oldVersion := p.count(nil, func(m *instance) bool { return m.version != newest.version }) > 0
	oldTemplate := p.count(nil, func(m *instance) bool { return m.set.launchSettings != newest.launchSettings }) > 0
	if !oldVersion && available == p.replicas {
		p.version = newest.version
	}
	ready := flag("Ready", true)
	if available < p.replicas {
		ready.reason, ready.message = "WaitingForAvailableMachines", fmt.Sprintf("Minimum availability requires %d replicas, current %d available", p.replicas, available)
	}
	add(p.accepted.Metadata.Generation, flag("UpdatingVersion", oldVersion), flag("UpdatingConfig", false), flag("UpdatingPlatformMachineTemplate", oldTemplate),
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
	c := condition{kind: "InfrastructureReady"}
	switch {
	case m.trouble != "":
		c.reason, c.message = "InstanceProvisionFailed", m.trouble
	case m.stage == failed:
		c.reason, c.message = "InstanceTerminated", `EC2 instance state "terminated" is unexpected`
	}
	return c
}

func (c *Cluster) machineStatus(m *instance) object {
	phases := []string{"Deleting", "Failed", "Running", "Provisioned", "Provisioning"}
	phase := phases[slices.Index([]bool{m.deleting, m.stage == failed, m.node != "", m.id != "", true}, true)]
	cloud := m.infrastructure().object()
	if cloud["message"] == "" && c.machineAPI == "v1beta1" {
		delete(cloud, "message")
	}
	status := object{"phase": phase, "conditions": []object{cloud}}
	if m.node != "" {
		status["nodeRef"], status["addresses"] = object{"name": m.node}, []object{{"type": "InternalIP", "address": m.address}}
	}
	switch message := m.infrastructure().message; {
	case m.stage != failed:
	case c.machineAPI == "v1beta1":
		status["failureMessage"] = message
	default:
		status["deprecated"] = object{"v1beta1": object{"failureMessage": message}}
	}
	return status
}
