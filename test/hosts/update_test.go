package hosts_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/simhost"
	"poolwright.dev/poolwright/sandbox/workload"
	"poolwright.dev/poolwright/test/rig"
)

// rackOf makes a pool of joined hosts, and returns its file.
func rackOf(t *testing.T, names ...string) (world, string) {
	w := begin(t, "[rack]\n"+strings.Join(names, "\n")+"\n", names...)
	for _, name := range names {
		w.Check(w.Site.Host(name).Join(t.Context(), machine.Spec{}, false))
	}
	file := w.PoolFile("rack", w.Group("rack"))
	w.Must(0, rig.Line("apply --yes -f", file))
	return w, file
}

func TestPackagesAreDownloadedAheadAndOnlyNodesInNeedAreDrained(t *testing.T) {
	w, file := rackOf(t, "r1", "r2", "r3")
	w.edit("r1", func(s *simhost.State) { s.Outdated = []string{"linux-image-amd64"} })
	w.edit("r2", func(s *simhost.State) { s.Outdated = []string{"curl"} })
	w.Occupy("shop", workload.Pod{}, "r3")
	untouched := w.Node("r3").ResourceVersion
	// Old package lists show nothing, which is no answer.
	w.Must(0, rig.Line("roll --packages --dry-run -f", file), "not probed, as that takes a refresh of the package lists: r1, r2, r3")
	w.want("the hosts that a dry run has changed", "", w.touched("/jobs/")+w.touched("refresh && pending"))

	w.Must(0, rig.Line("roll --packages --yes -f", file), "Needed no update: r3", "Rolled 2 of 2 nodes")
	var got []int
	for _, name := range []string{"r1", "r2", "r3"} {
		got = append(got, w.state(name).Downloads, w.state(name).Updates, w.state(name).Reboots)
	}
	w.want("the downloads, updates and reboots", []int{1, 1, 1, 1, 1, 0, 0, 0, 0}, got)
	w.want("r3's version", untouched, w.Node("r3").ResourceVersion)

	// That the same command has just finished says nothing of new packages.
	w.edit("r2", func(s *simhost.State) { s.Outdated = []string{"curl"} })
	w.Must(0, rig.Line("roll --packages --yes -f", file), "Rolled 1 of 1 node")
}

func TestRepositoryThatCannotBeReadIsNotTakenForNoUpdates(t *testing.T) {
	w, file := rackOf(t, "r1")
	w.edit("r1", func(s *simhost.State) {
		s.Fails["apt-get update"] = "E: Failed to fetch https://ops:hunter2@mirror.invalid/InRelease"
	})
	result := w.Must(3, rig.Line("roll --packages --yes -f", file), "node r1 cannot list its updates: E: Failed to fetch https://mirror.invalid")
	w.want("whether the login shows", false, strings.Contains(result.String(), "hunter2"))
}

// system-upgrade-controller uncordons a node whose reboot is yet to come, and drains the next while the last
// is down but still shown Ready.
func TestNodeIsHeldUntilItsKubeletReportsTheNewBoot(t *testing.T) {
	for name, slow := range map[string]func(*simhost.State){
		"the reboot comes late": func(s *simhost.State) { s.RebootsAfter = 2 * time.Second },
		"the Node stays Ready":  func(s *simhost.State) { s.RebootsAfter, s.SilentFor = time.Millisecond, 2*time.Second },
	} {
		t.Run(name, func(t *testing.T) {
			w, file := rackOf(t, "r1", "r2")
			before := map[string]string{}
			for _, name := range []string{"r1", "r2"} {
				w.edit(name, slow)
				w.edit(name, func(s *simhost.State) { s.Files[simhost.RebootRequired] = "" })
				before[name] = w.Node(name).Status.NodeInfo.BootID
			}
			running := w.Begin(t.Context(), rig.Line("roll --reboot if-required --yes --max-unavailable 1 -f", file)...)
			w.Eventually("the end", func() bool {
				nodes, err := w.Plane.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: "poolwright.dev/pool=rack"})
				w.Check(err)
				for i, node := range nodes.Items {
					asked, other := strings.Contains(w.touched("systemctl reboot"), node.Name), nodes.Items[1-i]
					if asked && node.Status.NodeInfo.BootID == before[node.Name] && other.Spec.Unschedulable == node.Spec.Unschedulable {
						t.Fatalf("%s has not booted, and the cordons of both nodes are %t", node.Name, node.Spec.Unschedulable)
					}
				}
				return running.Ended()
			})
			w.Finish(running, "Rolled 2 of 2 nodes")
			w.want("the reboots", []int{1, 1}, []int{w.state("r1").Reboots, w.state("r2").Reboots})
		})
	}
}

// A Plan of system-upgrade-controller hid its failed Jobs.
func TestStatusHasTheCauseOfAFailureAndWhereTheRestIs(t *testing.T) {
	w, file := rackOf(t, "r1")
	w.edit("r1", func(s *simhost.State) {
		s.Outdated, s.Fails["apt-get upgrade"] = []string{"curl"}, "E: no space left on /usr"
	})
	w.Must(1, rig.Line("roll --packages --yes -f", file), "r1 | E: no space left on /usr")
	status := w.Must(0, rig.Line("rollout status -f", file), "apt's upgrade exited with status 1 (E: no space left on /usr)")
	log := regexp.MustCompile(`/var/lib/poolwright/jobs/\S+/log`).FindString(status.Out)
	w.want("the log on the host", "E: no space left on /usr\n", w.state("r1").Files[log])

	// Once someone has patched it by hand, it is only verified and given back.
	w.edit("r1", func(s *simhost.State) { s.Outdated = nil })
	w.Must(0, rig.Line("roll --packages --yes -f", file))
	w.want("r1's cordon", false, w.Node("r1").Spec.Unschedulable)
}

// kured takes status 0 for "reboot", and so does the reverse of what RHEL asks.
func TestRHELAsksForARebootWithStatus1AndAMissingCommandIsNoAnswer(t *testing.T) {
	w, file := rackOf(t, "r1", "r2", "r3")
	for name, status := range map[string]*int{"r1": new(0), "r2": new(1), "r3": nil} {
		w.edit(name, func(s *simhost.State) { s.Files[simhost.OSRelease], s.NeedsRestarting = "ID=rhel\n", status })
	}
	w.Must(3, rig.Line("roll --reboot if-required --dry-run -f", file), "No update is needed on: r1", "node r3 cannot tell whether it needs a reboot")
	w.Must(3, rig.Line("roll --reboot if-required --yes -f", file), "node r3 cannot tell whether it needs a reboot")
	w.want("the rebooted hosts", "r2", w.touched("systemctl reboot"))
}

func TestNoNodeInNeedIsExit0WithoutAQuestion(t *testing.T) {
	w, file := rackOf(t, "r1")
	w.Must(0, rig.Line("roll --reboot if-required -f", file), "no node needs the update")
	w.Must(0, rig.Line("roll --run reboot --when false -f", file), "no node needs the update")
	w.Must(1, rig.Line("roll --run reboot --when true -f", file), "pass --yes")
	w.want("the hosts that were changed", "", w.touched("/jobs/"))
}

func TestImageBasedHostStopsEveryNodeBeforeAnyDrain(t *testing.T) {
	w, file := rackOf(t, "r1", "r2")
	w.edit("r1", func(s *simhost.State) { s.Outdated = []string{"curl"} })
	w.edit("r2", func(s *simhost.State) { s.Files["/run/ostree-booted"] = "" })
	w.Must(3, rig.Line("roll --packages --yes -f", file), "from an image", "--reboot if-required")
	w.want("the hosts that were changed", "", w.touched("/jobs/"))
}

func TestCommandThatTheFirstReleaseHadRunIsNotRunAgain(t *testing.T) {
	w, file := rackOf(t, "r1")
	ctx, cut := rig.CutOff(t.Context())
	w.Site.Break(simhost.Fault{Hits: func(c simhost.Call) bool { return strings.Contains(c.Input, "apt-get") }, OnHit: cut})
	w.Run(ctx, rig.Line("roll --yes -f", file)...)
	w.Site.Break(simhost.Fault{})
	record := w.OnlyRecord()
	key := record.Began.UTC().Format("20060102-150405.000") + "-" + strings.TrimPrefix(record.Name, "poolwright-rollout-") + "/r1-1-update\n"
	w.edit("r1", func(s *simhost.State) { s.Files["/var/lib/poolwright/updated"] = key })
	w.Must(0, rig.Line("roll --yes -f", file), "resuming")
	w.want("the updates and reboots", []int{0, 1}, []int{w.state("r1").Updates, w.state("r1").Reboots})
}

func TestScriptThatOutlastsItsTimeoutIsNotRunAgain(t *testing.T) {
	w, file := rackOf(t, "r1")
	roll := func(timeout string) []string {
		return rig.Line("roll --yes --reboot always --update-timeout "+timeout+" -f", file, "--run", "echo ran >>/ran; until [ -e /go-on ]; do sleep 0.05; done")
	}
	w.Must(1, roll("3s"), "the update did not end within 3s")
	w.edit("r1", func(s *simhost.State) { s.Files["/go-on"] = "" })
	w.Must(0, roll("1m"), "Rolled 1 of 1")
	w.want("the script's runs", "ran\n", w.state("r1").Files["/ran"])
	w.want("the reboots", 1, w.state("r1").Reboots)
}

func TestRebootDoesNotQueueBehindAJobThatHangs(t *testing.T) {
	w, file := rackOf(t, "r1")
	w.Must(1, rig.Line("roll --yes --expect exit --update-timeout 3s -f", file, "--run", "until [ -e /go-on ]; do sleep 0.05; done"))
	w.Must(0, rig.Line("rollout abort"))
	w.Must(1, rig.Line("roll --yes --reboot always --include-cordoned --update-timeout 3s -f", file), "earlier work on the host to end")
	w.Must(0, rig.Line("rollout abort"))
	w.edit("r1", func(s *simhost.State) { s.Files["/go-on"] = "" })
	w.Must(0, rig.Line("roll --yes --expect exit --include-cordoned --run true -f", file))
	w.want("the reboots", 0, w.state("r1").Reboots)
}
