package hosts_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/simhost"
	"poolwright.dev/poolwright/test/rig"
)

// Each test here is a failure that users of other tools have reported.

// https://github.com/openshift/openshift-ansible/issues/10918
func TestNoNewHostsShowsWhatWasFoundAndWhere(t *testing.T) {
	w := begin(t, "[new_nodes]\n[new_node]\nw1\n", "w1")
	w.scaleup(0, "There are no new hosts", "w1 (line 7)", "hosts:6: the hosts of group new_node are not added")
}

// https://github.com/openshift/openshift-ansible/issues/7946
func TestSuccessIsReportedOnlyOnceTheNodeIsReady(t *testing.T) {
	const more = "[new_nodes]\nw1\n"
	w := begin(t, more, "w1")
	w.edit("w1", func(s *simhost.State) { s.NeverReady = true })
	ctx, cut := rig.CutOff(t.Context())
	running := w.Begin(ctx, w.Command("scaleup --yes")...)
	w.Await(running, "node w1 to be Ready (KubeletNotReady)")
	cut()
	if result := running.Wait(); result.Code != 1 || !strings.Contains(result.Out, "timed out waiting for node w1 to be Ready") {
		t.Errorf("exit %d:\n%s", result.Code, result)
	}
	w.want("the inventory", rig.Founders+more, w.Listed())
	w.want("the secrets", []string(nil), w.Secrets())

	running = w.Begin(t.Context(), w.Command("scaleup --yes")...)
	w.Await(running, "node w1 to be Ready")
	w.Check(machine.Boot(t.Context(), w.Plane.Client, "w1"))
	w.Finish(running, "w1 is Ready")
}

// https://github.com/openshift/openshift-ansible/issues/9935
func TestNameComesFromTheHostAndAnotherIsShownBesideIt(t *testing.T) {
	w := begin(t, "[new_nodes]\nw1.example.com\nw2.example.com\n", "w1.example.com", "w2.example.com")
	w.edit("w1.example.com", func(s *simhost.State) { s.Hostname = "Rack7-A" })
	w.edit("w2.example.com", func(s *simhost.State) { s.KubeletName = "w2" })
	w.scaleup(1, "w1.example.com is Ready as node rack7-a", "it was expected as node w2.example.com, but registered as w2")
}

// https://github.com/openshift/openshift-ansible/issues/11365
func TestProxyAndRouteToTheAPIAreChecked(t *testing.T) {
	w := begin(t, "[new_nodes]\nw[1:3]\n", "w1", "w2", "w3")
	w.edit("w1", func(s *simhost.State) {
		s.Files["/etc/environment"] = "https_proxy=\"http://proxy.invalid\"\nno_proxy=localhost\n"
	})
	w.edit("w2", func(s *simhost.State) { s.NoRoute = true })
	w.edit("w3", func(s *simhost.State) {
		s.Environment = []string{"HTTPS_PROXY=http://proxy.invalid", "NO_PROXY=.sandbox.invalid"}
	})
	result := w.scaleup(1, "w1: its calls to the API would go through its proxy; add api.sandbox.invalid to NO_PROXY",
		"w2: it cannot reach the API at "+simhost.Endpoint+" (No route to host)")
	if strings.Contains(result.Out, "w3: ") {
		t.Errorf("w3 bypasses its proxy:\n%s", result)
	}
}

// https://github.com/kubernetes-sigs/kubespray/issues/6246
func TestOnlyNewWorkersAreTouched(t *testing.T) {
	w := begin(t, "[new_workers]\nw1\n", "w1")
	w.scaleup(0)
	w.want("the hosts that were logged in to", "w1", w.touched(""))
}

// https://github.com/kubernetes/kubernetes/issues/86936
func TestTokenIsFreshForEveryJoin(t *testing.T) {
	w := begin(t, "[new_masters]\nm2\n[new_nodes]\nw1\n", "m2", "w1")
	w.edit("m2", func(s *simhost.State) { s.NeverReady = true })
	running := w.Begin(t.Context(), w.Command("scaleup --yes")...)
	w.Await(running, "node m2 to be Ready")
	// The master takes so long that the token runs out, and is cleaned up, before the worker's turn.
	secrets, ours := w.Plane.Client.CoreV1().Secrets(metav1.NamespaceSystem), metav1.ListOptions{FieldSelector: "type=bootstrap.kubernetes.io/token"}
	tokens, err := secrets.List(t.Context(), ours)
	w.Check(err)
	expiry, err := time.Parse(time.RFC3339, string(tokens.Items[0].Data["expiration"]))
	if err != nil || time.Until(expiry) > 15*time.Minute {
		t.Errorf("the token lasts until %v (%v)", expiry, err)
	}
	w.Check(secrets.DeleteCollection(t.Context(), metav1.DeleteOptions{}, ours))
	w.Check(machine.Boot(t.Context(), w.Plane.Client, "m2"))
	w.Finish(running, "w1 is Ready")
}

// https://github.com/kubernetes-retired/cluster-api-bootstrap-provider-kubeadm/issues/284
func TestRoleLabelIsSetThroughTheAPI(t *testing.T) {
	w := begin(t, "[new_nodes]\nw1 openshift_node_labels=\"{'node-role.kubernetes.io/worker': '', 'zone': 'east'}\"\n", "w1")
	w.scaleup(0)
	if _, has := w.Node("w1").Labels["node-role.kubernetes.io/worker"]; !has {
		t.Errorf("w1 has the labels %v", w.Node("w1").Labels)
	}
}

// https://github.com/kubernetes/kubeadm/issues/2095
func TestInterruptedMasterJoinIsRepeatedPastItsOwnMember(t *testing.T) {
	w := begin(t, "[new_masters]\nm2\n", "m2")
	w.edit("m2", func(s *simhost.State) { s.Fails["kubeadm join"] = "killed" })
	w.scaleup(1, "kubeadm join: killed")
	// A member that never started has an address, and no name.
	w.Site.AddMember(simhost.Member{Address: w.state("m2").Address})
	w.edit("m2", func(s *simhost.State) { clear(s.Fails) })
	w.scaleup(0, "reset,join", "etcd still lists a member for it")
	w.wantMembers("m1 m2")
}

// https://github.com/kubernetes/kubernetes/issues/81071
func TestRemovedMasterLeavesEtcdThoughKubeadmFailsToSeeToIt(t *testing.T) {
	w := begin(t, "", "m2", "m3")
	w.addMasters("m2", "m3")
	w.edit("m3", func(s *simhost.State) { s.Fails["leave etcd"] = "" })
	w.Must(0, w.Command("remove --yes m3"), "leaving etcd")
	w.wantMembers("m1 m2")
	w.addMasters("m3")
	w.wantMembers("m1 m2 m3")
}
