package hosts_test

import (
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"poolwright.dev/poolwright/api/v1alpha1"
	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/simhost"
	"poolwright.dev/poolwright/sandbox/witness"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

func TestExampleJoinsListedHostsAndOnlyReportsUnlistedOnes(t *testing.T) {
	w := begin(t, "", "r1", "r2")
	example, err := os.ReadFile("../../examples/hosts.yaml")
	w.Check(err)
	file := w.Write("hosts.yaml", string(example))
	w.Write("hosts.ini", rig.Founders+"[rack7]\nr[1:2]\n")
	saved := w.Write("plan.json", "")
	w.Must(2, rig.Line("plan --detailed-exitcode --out", saved, "-f", file), "0 → 2 nodes", "+ join hosts: r1, r2", "+ label: region=primary")
	w.wantUnchanged("")
	w.Must(0, rig.Line("apply --yes --plan", saved), "on cluster sandbox is ready, with 2 nodes", "poolwright.dev/pool: rack7")
	w.want("r2's region", "primary", w.Node("r2").Labels["region"])
	w.Must(0, rig.Line("get nodes -f", file), "r2", "192.0.2.13")

	w.Write("hosts.ini", rig.Founders+"[rack7]\nr1\n")
	w.Must(0, rig.Line("apply --yes -f", file), "node r2 is no longer listed in group rack7, and is left alone", "No changes")
	w.wantNodes("m1 n1 r1 r2")
	w.Must(1, rig.Line("delete --yes -f", file), "hosts remove")
}

func TestPlanShowsTheChecksThatAHostFails(t *testing.T) {
	const more = "[rack]\nr1\n"
	w := begin(t, more, "r1")
	w.edit("r1", func(s *simhost.State) { s.NoRoute = true })
	w.Must(1, rig.Line("apply --yes -f", w.PoolFile("rack", w.Group("rack"))), "host r1 is not fit to join: it cannot reach the API")
	w.Must(1, rig.Line("apply --yes -f", w.PoolFile("rack", w.Group("rak"))), "has no group rak")
	w.wantUnchanged(more)
}

func TestAdoptingANodeShowsThePodsThatATaintEvicts(t *testing.T) {
	w := begin(t, "")
	w.Check(workload.Create(t.Context(), w.Plane.Client, workload.PDB("shop", "1")))
	w.Occupy("shop", workload.Pod{}, "n1")
	spec := w.Group("nodes")
	spec.Taints = []v1alpha1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoExecute}}
	w.Must(3, rig.Line("apply --yes -f", w.PoolFile("nodes", spec)), "a NoExecute taint evicts 1 pod")
	w.want("n1's taints", "", taintsOf(w.Node("n1")))
}

func TestMastersRollSinglyAndOnlyWhileEtcdIsWell(t *testing.T) {
	w := begin(t, "", "m2", "m3")
	w.addMasters("m2", "m3")
	file := w.PoolFile("masters", w.Group("masters"))
	w.Must(1, rig.Line("roll --yes -f", file), "apply the pool first")
	w.Must(0, rig.Line("apply --yes -f", file))
	watcher, err := witness.Start(t.Context(), w.Plane.Client, witness.Options{Budgets: []witness.Budget{{Name: "masters", Limit: 1}}})
	w.Check(err)

	w.Site.EditMembers(func(m *simhost.Member) bool { m.Healthy = m.Name != "m3"; return true })
	running := w.Begin(t.Context(), rig.Line("roll --yes --max-unavailable 3 -f", file)...)
	w.Await(running, "etcd to be healthy on m3")
	w.want("the hosts that were updated", "", w.touched("apt-get"))
	w.Site.EditMembers(func(m *simhost.Member) bool { m.Healthy = true; return true })
	w.Finish(running)

	report, err := watcher.Stop(t.Context())
	w.Check(err)
	w.want("the violations", "", strings.Join(report.Violations(), "\n"))
	w.want("the hosts that were rebooted", "m1 m2 m3", w.touched("systemctl reboot"))
}

func TestFailedUpdateIsNotRebootedAndAnotherCommandIsAnotherRollout(t *testing.T) {
	w := begin(t, "[rack]\nr1\n", "r1")
	w.edit("r1", func(s *simhost.State) { s.Hostname, s.Fails["apt-get"] = "its-own-name", "E: the disk is full" })
	spec := w.Group("rack")
	w.Must(0, rig.Line("apply --yes -f", w.PoolFile("rack", spec)))
	roll := func(code int, texts ...string) {
		t.Helper()
		w.Must(code, rig.Line("roll --yes --node its-own-name -f", w.PoolFile("rack", spec)), texts...)
	}
	roll(1, "its-own-name | E: the disk is full", "exited with status 1")
	w.want("the reboots", 0, w.state("r1").Reboots)
	w.edit("r1", func(s *simhost.State) { clear(s.Fails) })
	roll(0, "To drain and update and reboot")
	roll(0)
	w.want("the updates", 1, w.state("r1").Updates)
	spec.Hosts.UpdateCommand = `apt-get install 'a b' "$POOLWRIGHT_NODE"`
	roll(0)
	w.want("the updates and reboots", []int{2, 2}, []int{w.state("r1").Updates, w.state("r1").Reboots})
}

func TestCommandThatEndsWithARebootRunsOnce(t *testing.T) {
	w := begin(t, "")
	spec := w.Group("nodes")
	spec.Hosts.UpdateCommand, spec.Hosts.Reboot = "apt-get -y upgrade && reboot", false
	file := w.PoolFile("nodes", spec)
	w.Must(0, rig.Line("apply --yes -f", file))
	w.Must(0, rig.Line("roll --yes -f", file), "n1 rebooted before its command had returned")
	w.want("the updates and reboots", []int{1, 1}, []int{w.state("n1").Updates, w.state("n1").Reboots})

	// Where the pool reboots, nothing says that the command was through.
	spec.Hosts.Reboot = true
	w.Must(1, rig.Line("roll --yes -f", w.PoolFile("nodes", spec)), "was cut off, as the host rebooted")
}

func TestNodeIsHeldAfterItsCommandUnlessThatWaitsItself(t *testing.T) {
	w := begin(t, "")
	spec := w.Group("nodes")
	spec.Hosts.Expect = "exit"
	w.Must(1, rig.Line("apply --yes -f", w.PoolFile("nodes", spec)), "reboot is set too")
	spec.Hosts.Reboot = false
	w.Must(0, rig.Line("apply --yes -f", w.PoolFile("nodes", spec)))
	w.Must(0, rig.Line("roll --yes --timeout 60s -f", w.PoolFile("nodes", spec)))

	spec.Hosts.Expect, spec.Hosts.UpdateCommand = "", "apt-get -y dist-upgrade"
	running := w.Begin(t.Context(), rig.Line("roll --yes -f", w.PoolFile("nodes", spec))...)
	w.Eventually("the update", func() bool { return w.state("n1").Updates == 2 })
	time.Sleep(2 * time.Second)
	w.want("n1's cordon", true, w.Node("n1").Spec.Unschedulable)
	w.Check(machine.Reboot{}.Run(t.Context(), w.Plane.Client, "n1"))
	w.Finish(running)
}
