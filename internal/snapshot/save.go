package snapshot

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"poolwright.dev/poolwright/internal/view"
)

// mostPodsInGroup keeps a record far below what a reader holds at once.
const mostPodsInGroup = 500

// Write saves s as one JSON object with a record on each line. The same cluster gives the same
// bytes. It leaves out the View's machines, which only a provider knows.
func Write(w io.Writer, s *Snapshot) error {
	f, v := &file{out: bufio.NewWriter(w)}, s.View
	head := f.encode(header{format, s.Taken.UTC(), s.Cluster, duration(s.UpdateTime)})
	fmt.Fprintf(f.out, "%s,%q:{\n", bytes.TrimSuffix(head, []byte("}")), viewField)
	writeSection(f, "nodes", slices.Values(v.Nodes()), recordOfNode)
	writeSection(f, "podGroups", podGroups(v), recordOfGroup)
	byKey := func(a, b *view.DisruptionBudget) int { return a.Compare(b.Key) }
	writeSection(f, "budgets", slices.Values(slices.SortedFunc(slices.Values(v.Budgets()), byKey)), recordOfBudget)
	writeSurroundings(f, &v.Surroundings)
	writeOperators(f, &v.Surroundings)
	writeDevices(f, &v.Surroundings)
	fmt.Fprintf(f.out, "\"updateConfig\":%s,\n\"unseen\":%s\n}}\n", f.encode(v.UpdateConfig), f.encode(v.Unseen))
	return cmp.Or(f.err, f.out.Flush())
}

// file keeps the first error, as its writer does.
type file struct {
	out *bufio.Writer
	err error
}

func (f *file) encode(record any) []byte {
	text, err := json.Marshal(record)
	f.err = cmp.Or(f.err, err)
	return text
}

func writeSection[T, R any](f *file, name string, items iter.Seq[T], recordOf func(T) R) {
	fmt.Fprintf(f.out, "%q:[", name)
	separator := ""
	for item := range items {
		fmt.Fprintf(f.out, "%s\n%s", separator, f.encode(recordOf(item)))
		separator = ","
	}
	fmt.Fprint(f.out, "],\n")
}

func keysOf[T any](objects map[view.Key]T) iter.Seq[view.Key] {
	return slices.Values(slices.SortedFunc(maps.Keys(objects), view.Key.Compare))
}

func namesOf[T any](objects map[string]T) iter.Seq[string] {
	return slices.Values(slices.Sorted(maps.Keys(objects)))
}

func writeSurroundings(f *file, s *view.Surroundings) {
	writeSection(f, "daemonSets", keysOf(s.DaemonSets), func(key view.Key) daemonSetRecord {
		return daemonSetRecord{named(key), recordOfNeeds(s.DaemonSets[key].Needs)}
	})
	writeSection(f, "deployments", keysOf(s.Deployments), func(key view.Key) deploymentRecord {
		return deploymentRecord{named(key), s.Deployments[key].Replicas, s.Deployments[key].Recreate}
	})
	writeSection(f, "claims", keysOf(s.Claims), func(key view.Key) claimRecord {
		return claimRecord{named(key), claim(s.Claims[key])}
	})
	writeSection(f, "volumes", namesOf(s.Volumes), func(name string) volumeRecord {
		return volumeRecord{name, s.Volumes[name].Nodes, s.Volumes[name].Labels, s.Volumes[name].Local, s.Volumes[name].Driver}
	})
	writeSection(f, "attachments", namesOf(s.Attachments), func(node string) attachmentsRecord {
		return attachmentsRecord{node, s.Attachments[node]}
	})
	writeSection(f, "attachLimits", namesOf(s.AttachLimits), func(node string) attachLimitsRecord {
		return attachLimitsRecord{node, s.AttachLimits[node]}
	})
	writeSection(f, "namespaces", namesOf(s.Namespaces), func(name string) namespaceRecord {
		return namespaceRecord{name, s.Namespaces[name]}
	})
	writeSection(f, "configPools", namesOf(s.ConfigPools), func(name string) configPoolRecord {
		return configPoolRecord{name, selector{s.ConfigPools[name].Nodes}, s.ConfigPools[name].Updating}
	})
	writeSection(f, "healthChecks", keysOf(s.HealthChecks), func(key view.Key) healthCheckRecord {
		return healthCheckRecord{named(key), s.HealthChecks[key].Paused, s.HealthChecks[key].Ours}
	})
}

// writeOperators writes what tells who looks after a pod.
func writeOperators(f *file, s *view.Surroundings) {
	writeSection(f, "jobs", keysOf(s.Jobs), func(key view.Key) jobRecord { return jobRecord{named(key), job(s.Jobs[key])} })
	byName := func(a, b view.Workload) int { return cmp.Or(a.Compare(b.Key), cmp.Compare(a.Kind, b.Kind)) }
	writeSection(f, "owners", slices.Values(slices.SortedFunc(maps.Keys(s.Owners), byName)), func(w view.Workload) ownerRecord {
		return ownerRecord{w.Kind, named(w.Key), owner(s.Owners[w])}
	})
	writeSection(f, "webhooks", namesOf(s.Webhooks), func(name string) webhooksRecord {
		return webhooksRecord{name, each(s.Webhooks[name], func(w view.Webhook) webhookRecord {
			return webhookRecord{w.Name, selector{w.Namespaces}, selector{w.Objects}, w.Conditions}
		})}
	})
}

func recordOfNode(n *view.Node) nodeRecord {
	return nodeRecord{
		Name: n.Name, UID: n.UID, Version: n.Version, Created: n.Created.UTC(), Machine: n.Machine,
		Labels: n.Labels, Taints: n.Taints, Allocatable: resources(n.Allocatable), BootID: n.BootID,
		Ready: n.Ready, Marks: n.Marks.String(), Ours: n.Ours.String(), ControlPlane: n.ControlPlane,
		Address: n.Address, ProviderID: n.ProviderID,
	}
}

// podGroups yields runs of like pods, in order of name.
func podGroups(v *view.View) iter.Seq[[]*view.Pod] {
	return func(yield func([]*view.Pod) bool) {
		for rest := slices.SortedFunc(v.Pods(), view.ComparePods); len(rest) > 0; {
			size := 1
			for size < min(len(rest), mostPodsInGroup) && rest[size].Workload == rest[0].Workload && v.FlockOf(rest[size]) == v.FlockOf(rest[0]) {
				size++
			}
			if !yield(rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

func recordOfGroup(pods []*view.Pod) podGroupRecord {
	first := pods[0]
	group := podGroupRecord{
		Namespace: first.Namespace, OwnerKind: first.Workload.Kind, Owner: first.Workload.Name,
		Daemon: first.Daemon, Labels: first.Labels, Needs: recordOfNeeds(first.Needs),
	}
	for _, p := range pods {
		group.Pods = append(group.Pods, podRecord{
			Name: p.Name, UID: p.UID, Node: p.Node, Created: p.Created.UTC(),
			Startup: duration(p.Startup), Grace: duration(p.Grace), StopBy: p.StopBy.UTC(), Detached: p.Detached,
			Ready: p.Ready, Pending: p.Pending, Failing: p.Failing, Protected: p.Protected, EmptyDir: p.EmptyDir,
			Operator: (*owner)(p.Operator), ProtectedUntil: p.ProtectedUntil.UTC(), IndexFailures: p.IndexFailures, NodeBound: p.NodeBound,
		})
	}
	return group
}

func recordOfNeeds(n *view.Needs) needsRecord {
	devices := each(n.Devices, func(ref view.DeviceClaimRef) deviceClaimRef { return deviceClaimRef(ref) })
	return needsRecord{resources(n.Requests), n.NodeSelector, n.Affinity, n.Tolerations, n.Spread, n.HostPorts, n.Claims, n.EphemeralVolumes, devices}
}

func recordOfBudget(b *view.DisruptionBudget) budgetRecord {
	return budgetRecord{
		named: named(b.Key), Version: b.Version, Selector: selector{b.Selector},
		UID: b.UID, Created: b.Created.UTC(), Owner: owner(b.Owner), Generation: b.Generation,
		MinAvailable: b.MinAvailable, MaxUnavailable: b.MaxUnavailable,
		AlwaysAllowUnhealthy: b.AlwaysAllowUnhealthy, Stale: b.Stale,
		Allowed: b.Allowed, Healthy: b.Healthy, Desired: b.Desired, Expected: b.Expected, Granted: b.Granted,
	}
}
