package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"poolwright.dev/poolwright/internal/view"
)

func readHeader(text []byte, into *Snapshot) error {
	var h header
	if err := json.Unmarshal(text, &h); err != nil {
		return fmt.Errorf("the snapshot's header: %w", err)
	}
	into.Taken, into.Cluster, into.UpdateTime = h.Taken, h.Cluster, time.Duration(h.UpdateTime)
	return nil
}

// readView refuses a later format before it can stumble over it, if the file has stated one yet.
func readView(s jsonStream, stated string) (*Snapshot, error) {
	if err := checkFormat(stated); stated != "" && err != nil {
		return nil, err
	}
	v, present := view.New(), map[string]bool{}
	if opened, err := s.open('{'); !opened {
		return nil, err
	}
	err := s.members(func(section string) error {
		present[section] = true
		if err := readSection(s, section, v); err != nil {
			return fmt.Errorf("%s.%s: %w", viewField, section, err)
		}
		return nil
	})
	noteAbsent(v, present)
	return &Snapshot{View: v}, err
}

func readSection(s jsonStream, name string, v *view.View) error {
	switch name {
	case "nodes":
		return decodeArray(s, func(r nodeRecord) error { return r.addTo(v) })
	case "podGroups":
		return decodeArray(s, func(r podGroupRecord) error { return r.addTo(v) })
	case "budgets":
		return readRecords(s, func(r budgetRecord) { v.SetBudget(r.budget()) })
	case "daemonSets":
		return readRecords(s, func(r daemonSetRecord) { v.DaemonSets[view.Key(r.named)] = view.DaemonSet{Needs: r.Needs.needs()} })
	case "deployments":
		return readRecords(s, func(r deploymentRecord) {
			v.Deployments[view.Key(r.named)] = view.Deployment{Replicas: r.Replicas, Recreate: r.Recreate}
		})
	case "claims":
		return readRecords(s, func(r claimRecord) { v.Claims[view.Key(r.named)] = view.Claim(r.claim) })
	case "volumes":
		return readRecords(s, func(r volumeRecord) {
			v.Volumes[r.Name] = view.Volume{Nodes: r.Nodes, Labels: r.Labels, Local: r.Local, Driver: r.Driver}
		})
	case "attachments":
		return readRecords(s, func(r attachmentsRecord) { v.Attachments[r.Node] = r.Volumes })
	case "attachLimits":
		return readRecords(s, func(r attachLimitsRecord) { v.AttachLimits[r.Node] = r.Drivers })
	case "jobs":
		return readRecords(s, func(r jobRecord) { v.Jobs[view.Key(r.named)] = view.Job(r.job) })
	case "owners":
		return readRecords(s, func(r ownerRecord) {
			v.SetOwner(view.Workload{Kind: r.Kind, Key: view.Key(r.named)}, view.Owner(r.Owner))
		})
	case "webhooks":
		return readRecords(s, func(r webhooksRecord) { v.SetWebhooks(r.Configuration, each(r.Webhooks, webhookOf)) })
	case "namespaces":
		return readRecords(s, func(r namespaceRecord) { v.Namespaces[r.Name] = r.Labels })
	case "configPools":
		return readRecords(s, func(r configPoolRecord) {
			v.ConfigPools[r.Name] = view.ConfigPool{Nodes: r.Nodes.orNothing(), Updating: r.Updating}
		})
	case "healthChecks":
		return readRecords(s, func(r healthCheckRecord) {
			v.HealthChecks[view.Key(r.named)] = view.HealthCheck{Paused: r.Paused, Ours: r.Ours}
		})
	case "updateConfig":
		return s.Decode(&v.UpdateConfig)
	case "unseen":
		return s.Decode(&v.Unseen)
	}
	return readDevices(s, name, v)
}

func webhookOf(r webhookRecord) view.Webhook {
	return view.Webhook{Name: r.Name, Namespaces: r.Namespaces.orNothing(), Objects: r.Objects.orNothing(), Conditions: r.Conditions}
}

func readRecords[R any](s jsonStream, use func(R)) error {
	return decodeArray(s, func(record R) error {
		use(record)
		return nil
	})
}

func (r *nodeRecord) addTo(v *view.View) error {
	if r.Name == "" {
		return errors.New("a node has no name")
	}
	v.SetNode(&view.Node{
		Name: r.Name, UID: r.UID, Version: r.Version, Created: r.Created, Machine: r.Machine,
		Labels: r.Labels, Taints: r.Taints, Allocatable: view.Resources(r.Allocatable), BootID: r.BootID,
		Ready: r.Ready, Marks: view.ParseMarks(r.Marks), Ours: view.ParseMarks(r.Ours), ControlPlane: r.ControlPlane,
		Address: r.Address, ProviderID: r.ProviderID,
	})
	return nil
}

func (r *podGroupRecord) addTo(v *view.View) error {
	var workload view.Workload
	if r.OwnerKind != "" {
		workload = view.Workload{Kind: r.OwnerKind, Key: view.Key{Namespace: r.Namespace, Name: r.Owner}}
	}
	needs := r.Needs.needs()
	for _, p := range r.Pods {
		if p.Name == "" {
			return fmt.Errorf("a pod of namespace %s has no name", r.Namespace)
		}
		v.SetPod(&view.Pod{
			Key: view.Key{Namespace: r.Namespace, Name: p.Name}, UID: p.UID, Node: p.Node,
			Workload: workload, Daemon: r.Daemon, Labels: r.Labels, Needs: needs, Created: p.Created,
			Startup: time.Duration(p.Startup), Grace: time.Duration(p.Grace), StopBy: p.StopBy, Detached: p.Detached,
			Ready: p.Ready, Pending: p.Pending, Failing: p.Failing, Protected: p.Protected, EmptyDir: p.EmptyDir,
			Operator: (*view.Owner)(p.Operator), ProtectedUntil: p.ProtectedUntil, IndexFailures: p.IndexFailures, NodeBound: p.NodeBound,
		})
	}
	return nil
}

func (r *needsRecord) needs() *view.Needs {
	return &view.Needs{
		Requests: view.Resources(r.Requests), NodeSelector: r.NodeSelector, Affinity: r.Affinity,
		Tolerations: r.Tolerations, Spread: r.Spread, HostPorts: r.HostPorts, Claims: r.Claims, EphemeralVolumes: r.EphemeralVolumes,
		Devices: each(r.Devices, func(ref deviceClaimRef) view.DeviceClaimRef { return view.DeviceClaimRef(ref) }),
	}
}

func (r *budgetRecord) budget() view.DisruptionBudget {
	return view.DisruptionBudget{
		Key: view.Key(r.named), Version: r.Version, Selector: r.Selector.orNothing(),
		UID: r.UID, Created: r.Created, Owner: view.Owner(r.Owner), Generation: r.Generation,
		MinAvailable: r.MinAvailable, MaxUnavailable: r.MaxUnavailable,
		AlwaysAllowUnhealthy: r.AlwaysAllowUnhealthy, Stale: r.Stale,
		Allowed: r.Allowed, Healthy: r.Healthy, Desired: r.Desired, Expected: r.Expected, Granted: r.Granted,
	}
}
