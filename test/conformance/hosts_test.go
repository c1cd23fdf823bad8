package conformance_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/controlplane"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/simhost"
	"poolwright.dev/poolwright/test/conformance"
	"poolwright.dev/poolwright/test/rig"
)

func TestHosts(t *testing.T) {
	t.Parallel()
	conformance.RunListed(t, func(t *testing.T, plane *controlplane.Plane) conformance.World {
		return hostsWorld{rig.NewHosts(t, plane)}
	})
}

// hostsWorld has one pool. Its calls are the commands that are sent over SSH.
type hostsWorld struct{ *rig.Hosts }

const hostsGroup = "subject"

func (w hostsWorld) User() (*rig.Rig, string) {
	return w.Rig, " --provider hosts --cluster " + w.Inventory
}
func (w hostsWorld) Undrained() []string          { return w.Site.Undrained() }
func (w hostsWorld) Removal(node string) []string { return w.Command("remove --yes", node) }
func (w hostsWorld) members() []*simhost.Host     { return w.Site.Hosts()[2:] }

func (w hostsWorld) Spec(size int) v1alpha1.PoolSpec {
	if len(w.members()) == 0 {
		for i := range size {
			_, err := w.Site.Add(fmt.Sprint("h", i))
			w.Check(err)
		}
		w.List(fmt.Sprintf("%s[%s]\nh[0:%d]\n", rig.Founders, hostsGroup, size-1))
	}
	return w.Group(hostsGroup)
}

func (w hostsWorld) Seed(_ string, size int) {
	w.Spec(size)
	for _, host := range w.members() {
		w.Check(host.Join(w.T.Context(), machine.Spec{}, false))
	}
}

func (w hostsWorld) Tamper(string) {
	const patch = `{"metadata": {"labels": {"tampered": "x", "a": null, "team": null},
		"annotations": {"poolwright.dev/pool-marks": "{\"labels\": {\"tampered\": \"x\"}}"}}, "spec": {"taints": null}}`
	for _, host := range w.members() {
		_, err := w.Plane.Client.CoreV1().Nodes().Patch(w.T.Context(), host.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		w.Check(err)
	}
}

func callOf(c simhost.Call) conformance.Call {
	return conformance.Call{Name: c.Host + c.Command, Write: strings.Contains(c.Command, "logged ") || strings.Contains(c.Command, "/jobs/") && c.Input != ""}
}

func (w hostsWorld) Break(f conformance.Fault) {
	fault := simhost.Fault{LoseReply: f.LoseReply, OnHit: f.OnHit}
	if f.Hits != nil {
		fault.Hits = func(c simhost.Call) bool { return f.Hits(callOf(c)) }
	}
	w.Site.Break(fault)
}

func (w hostsWorld) Machines(string) (machines []conformance.Machine, exists bool) {
	for _, host := range w.members() {
		if state := host.State(); state.Node != "" {
			machines = append(machines, conformance.Machine{Node: state.Node, Outdated: state.Updates != 1 || state.Reboots != 1})
		}
	}
	return machines, true
}

func (w hostsWorld) Tally() (tally conformance.Tally) {
	for _, host := range w.Site.Hosts() {
		state := host.State()
		tally.Machines, tally.Updates, tally.Removed = tally.Machines+state.Joins, tally.Updates+state.Updates, tally.Removed+state.Resets
	}
	return tally
}

func (w hostsWorld) Calls() (reads, writes int) {
	calls := w.Site.Calls()
	reads = len(slices.DeleteFunc(slices.Clone(calls), func(c simhost.Call) bool { return callOf(c).Write }))
	return reads, len(calls) - reads
}
