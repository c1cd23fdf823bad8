package rollout_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/workload"
)

func TestRebootKeepsANodeInFlightUntilItHasANewBootID(t *testing.T) {
	r := newRig(t, 2)
	judge := r.watch(1)
	// ssh ends so when the host goes away under it.
	p := r.roll("--expect", "reboot", "--exec", update+"; exit 255")
	for _, node := range []string{"n-1", "n-2"} {
		p.says("node " + node + " to go down")
		r.must(machine.PowerOff(r.ctx, r.Client, node))
		p.says("node " + node + " to boot again")
		r.expectCordoned(node)
		r.must(machine.Boot(r.ctx, r.Client, node))
	}
	p.exits(0)
	judge()
}

func TestReplaceKeepsANodeInFlightUntilItHasAUsableSuccessor(t *testing.T) {
	r := newRig(t, 2)
	judge := r.watch(1)
	p := r.roll("--expect", "replace", "-o", "json")
	// One successor has a new name, and one its predecessor's.
	for i, names := range [][2]string{{"n-1", "fresh"}, {"n-2", "n-2"}} {
		r.untilUpdating(i + 1)
		labels := map[string]string{"pool": "workers", zoneLabel: r.node(names[0]).Labels[zoneLabel]}
		r.must(machine.Remove(r.ctx, r.Client, names[0]))
		r.must(machine.Register(r.ctx, r.Client, machine.Spec{Name: names[1], Labels: labels, Off: true}))
		p.says("node " + names[1] + " to be Ready")
		if len(r.updated()) != i+1 {
			t.Error("the next node started before the successor was Ready")
		}
		r.must(machine.Boot(r.ctx, r.Client, names[1]))
	}
	if nodes := p.exits(0).answer().Nodes; nodes[0].Successor != "fresh" || nodes[1].Successor != "n-2" {
		t.Errorf("the nodes are %+v", nodes)
	}
	judge()
}

func TestReadyIsNotEnoughUntilDaemonSetsRun(t *testing.T) {
	r := newRig(t, 2)
	r.create(workload.DaemonSet("driver", workload.Pod{}))
	p := r.roll("--expect", "reboot").says("node n-1 to boot again")
	driver := strings.TrimSpace(r.kubectl("get", "pods", "--field-selector", "spec.nodeName=n-1", "-o", "name"))
	r.must(machine.PowerOff(r.ctx, r.Client, "n-1"))
	r.kubectl("annotate", driver, machine.PodNeverReady+"=true")
	r.must(machine.Boot(r.ctx, r.Client, "n-1"))
	p.says("DaemonSet default/driver to be ready on node n-1")
	r.expectCordoned("n-1")
	r.kubectl("annotate", driver, machine.PodNeverReady+"-")
	p.says("node n-2 to boot again").kill()
}

func TestFailedNodeStaysCordonedAndTheSameCommandTriesItAgain(t *testing.T) {
	r := newRig(t, 3)
	r.write("fail-n-2", "")
	judge := r.watch(1)
	r.roll().exits(1, "Failed: n-2: the command exited with status 7", "n-2: the command's last line: disk full")
	if stored := r.start("rollout", "status", "-o", "json").exits(0).out.String() + r.kubectl("get", "events"); strings.Contains(stored, "disk full") {
		t.Errorf("the command's output has reached the cluster:\n%s", stored)
	}
	r.expectUpdated("n-1 n-2")
	r.expectCordoned("n-2")
	if events := r.kubectl("get", "events", "--field-selector", "involvedObject.name=n-2,type=Warning"); !strings.Contains(events, "RolloutFailed") {
		t.Errorf("the node has no Event of its failure:\n%s", events)
	}
	r.remove("fail-n-2")
	r.roll().exits(0, "resuming")
	r.expectUpdated("n-1 n-2 n-2 n-3")
	judge()
}

func TestFailedNodesCountAsDownUpToMaxFailures(t *testing.T) {
	r := newRig(t, 5)
	r.write("fail-n-1", "")
	judge := r.watch(2)
	r.rollWith("maxFailures: 2", "--max-unavailable", "2").exits(1, "Rolled 4 of 5 nodes")
	r.start("rollout", "skip", "n-1").exits(0)
	r.rollWith("maxFailures: 2", "--max-unavailable", "2").exits(0, "Skipped: n-1")
	r.expectCordoned("n-1")
	r.kubectl("uncordon", "n-1")
	r.kubectl("annotate", "node", "n-1", "poolwright.dev/marks-")
	judge()
}

func TestCommandThatHangsIsEndedAtTheUpdateTimeout(t *testing.T) {
	r := newRig(t, 2)
	r.roll("--update-timeout", "1s", "--exec", `trap 'echo ended >signal; exit 1' TERM; sleep 600 & wait`).exits(1, "did not end within 1s")
	if got := r.read("signal"); got != "ended\n" {
		t.Errorf("the command was not told to end: %q", got)
	}
	r.expectCordoned("n-1")
}

func TestBadImageStopsAtTheCanary(t *testing.T) {
	r := newRig(t, 4)
	p := r.rollWith("{canary: {nodes: 1, soak: 1h}, maxFailures: 3}", "--max-unavailable", "3").says("canary n-1 to soak")
	r.must(machine.PowerOff(r.ctx, r.Client, "n-1"))
	p.exits(1, "the canary failed its soak")
	r.expectUpdated("n-1")
	r.expectCordoned("n-1")
	r.must(machine.Boot(r.ctx, r.Client, "n-1"))
	r.rollWith("{canary: {nodes: 1, soak: 1s}}", "--max-unavailable", "3").exits(0)
	r.expectUpdated("n-1 n-1 n-2 n-3 n-4")
}

func TestNextNodeWaitsUntilStorageHasRecovered(t *testing.T) {
	r := newRig(t, 2)
	r.create(workload.Nodes("other", 1, nil)...)
	r.create(workload.DaemonSet("storage", workload.Pod{Start: 200 * time.Millisecond}), workload.BarePod("osd", workload.Pod{Node: "other-1", NeverReady: true}))
	before := r.kubectl("get", "pods", "-l", "app=storage", "--field-selector", "spec.nodeName=n-1", "-o", "name")
	p := r.rollWith(`
beforeDrain: [{exec: 'echo "before $POOLWRIGHT_NODE" >>hooks'}]
afterUpdate:
- restartPods: {namespace: default, selector: app=storage}
- waitForPods: {namespace: default, selector: app=osd}
- exec: echo "after $POOLWRIGHT_NODE" >>hooks
`).says("pod default/osd to be ready")
	r.expectUpdated("n-1")
	// The awaited pod might need this very node.
	r.expectCordoned("")
	if r.kubectl("get", "pods", "-l", "app=storage", "--field-selector", "spec.nodeName=n-1", "-o", "name") == before {
		t.Error("the storage pod was not restarted")
	}
	r.kubectl("annotate", "pod", "osd", machine.PodNeverReady+"-")
	p.exits(0)
	if got, want := r.read("hooks"), "before n-1\nafter n-1\nbefore n-2\nafter n-2\n"; got != want {
		t.Errorf("the hooks wrote %q, want %q", got, want)
	}
}

func TestFailedHookFailsItsNodeBeforeAnyEviction(t *testing.T) {
	r := newRig(t, 2)
	r.place("web", "n-1 n-2", workload.Pod{})
	r.rollWith("beforeDrain: [{exec: echo no silence; exit 2}]").exits(1, "beforeDrain-1 hook: the command exited with status 2", "last line: no silence")
	if pods := r.pods("web"); len(pods) != 2 || pods[0].Name != "web-1" || pods[1].Name != "web-2" {
		t.Errorf("a pod was moved: %d pods", len(pods))
	}
}

func (r *rig) openShift() {
	var kinds []string
	for _, kind := range [][5]string{
		{"machineconfigpools", "machineconfiguration.openshift.io", "MachineConfigPool", "Cluster", "v1"},
		{"machinehealthchecks", "machine.openshift.io", "MachineHealthCheck", "Namespaced", "v1beta1"},
	} {
		kinds = append(kinds, strings.NewReplacer("PLURAL", kind[0], "GROUP", kind[1], "KIND", kind[2], "SCOPE", kind[3], "VERSION", kind[4]).Replace(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: PLURAL.GROUP}
spec:
  group: GROUP
  scope: SCOPE
  names: {plural: PLURAL, kind: KIND}
  versions: [{name: VERSION, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`))
	}
	r.write("kinds.yaml", strings.Join(kinds, ""))
	r.kubectl("apply", "-f", "kinds.yaml")
	r.Cleanup(func() { r.kubectl("delete", "-f", "kinds.yaml") })
	r.kubectl("wait", "--for", "condition=Established", "-f", "kinds.yaml")
	r.write("objects.yaml", `
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata: {name: worker}
spec: {nodeSelector: {matchLabels: {pool: workers}}}
status: {conditions: [{type: Updating, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z", reason: "", message: ""}]}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineHealthCheck
metadata: {name: active}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineHealthCheck
metadata: {name: theirs, annotations: {cluster.x-k8s.io/paused: ""}}
`)
	r.kubectl("create", "-f", "objects.yaml")
}

func TestOpenShiftsOwnUpdateComesFirstAndItsHealthChecksPause(t *testing.T) {
	r := newRig(t, 2)
	r.openShift()
	paused := func(name string) bool {
		return strings.Contains(r.kubectl("get", "machinehealthcheck", name, "-o", "yaml"), "cluster.x-k8s.io/paused")
	}
	r.write("hold", "")
	p := r.roll().says("MachineConfigPool worker to finish updating")
	r.expectCordoned("")
	r.kubectl("patch", "machineconfigpool", "worker", "--type", "merge", "-p", `{"status": {"conditions": [{"type": "Updating", "status": "False"}]}}`)
	r.untilUpdating(1)
	if !paused("active") {
		t.Error("a health check is active during an update")
	}
	r.remove("hold")
	p.exits(0)
	if paused("active") || !paused("theirs") {
		t.Error("afterwards our pause should be gone, and the other one kept")
	}
}

func (r *rig) sendHeartbeats() {
	stop, err := machine.SendHeartbeats(r.ctx, r.Client, 500*time.Millisecond)
	r.must(err)
	r.Cleanup(stop)
}

// backdateUpdate spares a test the wait after the command of a killed runner.
func (r *rig) backdateUpdate(by time.Duration) {
	r.editRecord(inMembers(`"updated":"[^"]*"`, `"updated":"`+time.Now().Add(-by).UTC().Format(time.RFC3339)+`"`))
}

func TestCommandThatReturnsBeforeItsRebootKeepsToTheBudget(t *testing.T) {
	r := newRig(t, 10)
	r.sendHeartbeats()
	rebooter, err := machine.StartRebooter(r.ctx, r.Client, machine.Reboot{Delay: time.Second, Silent: 300 * time.Millisecond, NotReady: 300 * time.Millisecond})
	r.must(err)
	judge := r.watch(2)
	r.start("roll", "--yes", "--selector", "pool=workers", "--exec", rebooter.Command()).exits(0, "Rolled 10 of 10 nodes")
	r.must(rebooter.Wait(r.ctx))
	r.must(rebooter.Stop())
	judge()
	if ordered := rebooter.Ordered(); len(ordered) != 10 {
		t.Errorf("reboots were ordered for %v", ordered)
	}
}

func TestNodeThatDoesNotRebootIsDoneOnceItsKubeletIsHeardAfter75Seconds(t *testing.T) {
	r := newRig(t, 1)
	r.sendHeartbeats()
	began := time.Now()
	p := r.roll("--expect", "").says("or to be alive")
	select {
	case <-p.ended:
		t.Fatalf("the rollout ended after %s", time.Since(began))
	case <-time.After(time.Until(began.Add(75 * time.Second))):
	}
	r.expectCordoned("n-1")
	p.exits(0)
	// Without heartbeats it would take two minutes.
	if nodes := r.status().Nodes; nodes[0].Ended.Sub(nodes[0].Started) >= 2*time.Minute {
		t.Errorf("the heartbeats went unheard: %+v", nodes)
	}
}

func TestNodeThatReadsReadyIsNotDoneWhileItsKubeletIsSilent(t *testing.T) {
	r := newRig(t, 1)
	r.sendHeartbeats()
	r.roll("--expect", "").says("or to be alive").kill()
	r.must(machine.StopKubelet(r.ctx, r.Client, "n-1"))
	r.backdateUpdate(10 * time.Minute)
	r.roll("--expect", "", "--timeout", "6s").exits(1, "Still cordoned, with an update under way: n-1")
	r.must(machine.Boot(r.ctx, r.Client, "n-1"))
	r.roll("--expect", "").exits(0)
	r.expectUpdated("n-1")
}

func TestFailedLoginIsShownAtOnceAndFailsANodeWhoseKubeletNeverStops(t *testing.T) {
	r := newRig(t, 1)
	r.sendHeartbeats()
	roll := func() *process {
		return r.roll("--expect", "reboot", "--exec", `echo "Permission denied (publickey)." >&2; exit 255`)
	}
	roll().says("n-1: the command exited with status 255").says("last line: Permission denied (publickey).").says("n-1 to go down").kill()
	r.backdateUpdate(3 * time.Minute)
	roll().exits(1, "Failed: n-1", "status 255", "login")
	r.expectCordoned("n-1")
}

func TestLostConnectionIsAFailureWhereNoRebootIsExpected(t *testing.T) {
	r := newRig(t, 1)
	for _, expect := range []string{"", "exit"} {
		r.roll("--expect", expect, "--exec", "exit 255").exits(1, "with status 255", "pass --expect reboot")
	}
	r.expectCordoned("n-1")
}

func TestCommandsAndHooksReachTheClusterThatIsRolled(t *testing.T) {
	r := newRig(t, 0)
	r.must(machine.Register(r.ctx, r.Client, machine.Spec{
		Name: "n-1", Labels: map[string]string{"pool": "workers"}, ProviderID: "metal://rack-4/7",
		Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.7"}},
	}))
	config, err := clientcmd.LoadFromFile(r.Kubeconfig)
	r.must(err)
	rolled := config.CurrentContext
	config.Clusters["other"] = &clientcmdapi.Cluster{Server: "https://127.0.0.1:1"}
	config.AuthInfos["other"] = &clientcmdapi.AuthInfo{Token: "token-of-the-other-cluster"}
	config.Contexts["other"], config.CurrentContext = &clientcmdapi.Context{Cluster: "other", AuthInfo: "other"}, "other"
	r.kubeconfig = filepath.Join(r.dir, "both")
	r.must(clientcmd.WriteToFile(*config, r.kubeconfig))

	const look = `kubectl get node -o name >>seen && echo "$POOLWRIGHT_NODE_ADDRESS $POOLWRIGHT_PROVIDER_ID $POOLWRIGHT_POOL" >>seen && cat "$KUBECONFIG" >>given`
	policy := "beforeDrain: [{exec: '" + look + "'}]"
	p := r.rollWith(policy, "--context", rolled, "--exec", look+" && kubectl --context "+rolled+" get node").exits(0)
	r.rollWith(policy, "--kubeconfig", r.Kubeconfig, "--exec", look).exits(0)
	if got, want := r.read("seen"), strings.Repeat("node/n-1\n192.0.2.7 metal://rack-4/7 workers\n", 4); got != want {
		t.Errorf("the commands saw %q, want %q", got, want)
	}
	if strings.Contains(r.read("given"), "token-of-the-other-cluster") {
		t.Error("a command was given the credentials of another cluster")
	}
	if strings.Contains(p.out.String()+p.err.String(), r.Config.BearerToken) {
		t.Error("the token is in the output")
	}
}

func TestKubeconfigIsPrivateAndLastsAsLongAsAnythingThatTheCommandStarted(t *testing.T) {
	r := newRig(t, 1)
	r.write("gate", "")
	t.Cleanup(func() { r.remove("gate") })
	r.killDuringUpdate("--exec", `echo "$KUBECONFIG" >path; (while [ -e gate ]; do sleep 0.05; done; kubectl get node -o name >seen) & `+update+`; : >ended`)
	path := strings.TrimSpace(r.read("path"))
	if info, err := os.Stat(path); err != nil || path == r.kubeconfig || info.Mode().Perm() != 0o600 {
		t.Fatalf("the kubeconfig is %s: %v, %v", path, info, err)
	}
	exists := func(name string) bool {
		_, err := os.Stat(name)
		return err == nil
	}
	r.remove("hold")
	r.until("the command's end", func() bool { return exists(filepath.Join(r.dir, "ended")) })
	r.remove("gate")
	r.until("the kubeconfig to go", func() bool { return !exists(path) })
	if got := r.read("seen"); got != "node/n-1\n" {
		t.Errorf("the background job saw %q", got)
	}
}
