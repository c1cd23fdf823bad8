package hosts_test

import (
	"encoding/json"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"poolwright.dev/poolwright/sandbox/machine"
	"poolwright.dev/poolwright/sandbox/simhost"
	"poolwright.dev/poolwright/test/rig"
)

func TestScaleupJoinsLabelsAndMoves(t *testing.T) {
	const labelled = `w1 openshift_node_labels="{'region': 'primary', 'zone': 'west'}" # rack 7` + "\n"
	w := begin(t, "[new_masters]\nm2\nm3 openshift_schedulable=true\n[new_nodes]\n"+labelled+"w2 openshift_schedulable=false\n", "m2", "m3", "w1", "w2")
	w.Must(0, w.Command("list"), "NotJoined", "region=primary,zone=west")
	w.scaleup(0, "has 2 nodes, with 1 master", "All checks passed", "w1 is Ready as node w1, and now in nodes")

	w.want("the inventory", "[masters]\nm1\nm2\nm3 openshift_schedulable=true\n[nodes]\nn1\n"+labelled+"w2 openshift_schedulable=false\n[new_masters]\n[new_nodes]\n", w.Listed())
	w.want("w1's zone", "west", w.Node("w1").Labels["zone"])
	w.want("the taints", []string{controlPlane + ":NoSchedule", "", ""}, []string{taintsOf(w.Node("m2")), taintsOf(w.Node("m3")), taintsOf(w.Node("w1"))})
	w.want("w2's cordon", true, w.Node("w2").Spec.Unschedulable)
	w.want("the secrets", []string(nil), w.Secrets())
	w.want("the hosts that were logged in to", "m1 m2 m3 w1 w2", w.touched(""))
	w.wantMembers("m1 m2 m3")
	w.scaleup(0, "There are no new hosts")
	if listed := w.Must(0, w.Command("list")).Out; strings.Count(listed, "Ready") != 6 {
		t.Errorf("want six Ready hosts:\n%s", listed)
	}
}

func TestNodeTakesNoPodBeforeItHasItsLabels(t *testing.T) {
	w := begin(t, "[new_nodes]\nw1 openshift_node_group_name=node-config-infra node_taints=\"['gpu=l4:NoSchedule']\"\n", "w1")
	history, err := w.Plane.Client.CoreV1().Nodes().Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=w1"})
	w.Check(err)
	defer history.Stop()
	w.scaleup(0)
	for event := range history.ResultChan() {
		node := event.Object.(*corev1.Node)
		if node.Labels["node-role.kubernetes.io/infra"] == "true" {
			w.want("the last taints", "gpu=l4:NoSchedule", taintsOf(node))
			return
		}
		w.want("the first taints", "poolwright.dev/joining:NoSchedule gpu=l4:NoSchedule", taintsOf(node))
	}
	t.Error("the node never had its role")
}

func TestKubesprayInventoryInYAML(t *testing.T) {
	w := begin(t, "", "w1")
	const head = "all:\n  hosts:\n    w1:\n      ip: 192.0.2.12\n      node_labels: {disk: ssd}\nkube_control_plane:\n  hosts:\n    m1:\nkube_node:\n  hosts:\n    n1:\n"
	w.List(head + "new_nodes:\n  hosts:\n    w1:\n")
	w.scaleup(0, "now in kube_node")
	w.want("the inventory", head+"    w1:\nnew_nodes:\n  hosts:\n", w.Listed())
	w.want("the label", "ssd", w.Node("w1").Labels["disk"])
}

func TestEveryFailedCheckIsReportedTogether(t *testing.T) {
	faults := []struct {
		host, says string
		edit       func(*simhost.State)
	}{
		{"nosudo", "user ops cannot become root", func(s *simhost.State) { s.NoSudo = true }},
		{"nokey", "user ops was refused", func(s *simhost.State) { s.Password = "unknown" }},
		{"fast", "its clock is", func(s *simhost.State) { s.Skew = time.Hour }},
		{"slow", "its clock is", func(s *simhost.State) { s.Skew = -time.Hour }},
		{"swaps", "swap is on", func(s *simhost.State) { s.Files[simhost.Swaps] += "/swap file 1024 0 -2\n" }},
		{"bare", "no container runtime", func(s *simhost.State) { delete(s.Files, simhost.Socket) }},
		{"old", "its kubelet 1.20.0 cannot serve", func(s *simhost.State) { s.Kubelet = "v1.20.0" }},
		{"early", "its kubeadm is 1.99.0", func(s *simhost.State) { s.Kubeadm = "v1.99.0" }},
		{"used", "it has leftovers of an earlier cluster (/etc/kubernetes/kubelet.conf)", func(s *simhost.State) { s.Files["/etc/kubernetes/kubelet.conf"] = "" }},
		{"namesake", "another machine is node n1 already", func(s *simhost.State) { s.Hostname = "N1" }},
		{"twin", "it and fast would both be node fast", func(s *simhost.State) { s.Hostname = "fast" }},
		{"unnamed", `"localhost" cannot be a node's name`, func(s *simhost.State) { s.Hostname = "localhost" }},
		{"first", "IP forwarding is off", func(s *simhost.State) {
			s.Files[simhost.MachineID], s.Files["/proc/sys/net/ipv4/ip_forward"] = "same", "0"
		}},
		{"clone", "it is expected as node clone, but has the machine id of first", func(s *simhost.State) { s.Files[simhost.MachineID] = "same" }},
	}
	hosts, says := []string{"sound"}, []string{"nothing was changed"}
	for _, fault := range faults {
		hosts, says = append(hosts, fault.host), append(says, fault.host+": ")
	}
	more := "[all:vars]\nansible_user=ops\n[new_nodes]\n" + strings.Join(hosts, "\n") + "\n"
	w := begin(t, more, hosts...)
	for _, fault := range faults {
		w.edit(fault.host, fault.edit)
	}
	var result struct {
		Additions []struct{ Failures []string }
	}
	w.Check(json.Unmarshal([]byte(w.Must(1, w.Command("scaleup --yes -o json"), says...).Out), &result))
	for i, fault := range faults {
		if got := result.Additions[i+1].Failures; len(got) != 1 || !strings.Contains(got[0], fault.says) {
			t.Errorf("%s failed %q, want only %q", fault.host, got, fault.says)
		}
	}
	w.wantUnchanged(more)
	w.Must(1, w.Command("scaleup --yes --skip-failed"), "14 of 15 hosts did not join")
	w.wantNodes("m1 n1 sound")
}

func TestInventoryIsCheckedFirst(t *testing.T) {
	w := begin(t, "", "m2", "w1")
	for more, says := range map[string]string{
		"[OSEv3:children]\nmasters\nnodes\n[new_nodes]\nw1\n":                   "hosts:8: new_nodes is not a child of OSEv3",
		"[OSEv3:children]\nmasters\nnodes\nnew_masters\n[new_masters]\nm2\n":    "hosts:10: m2 is a new master but no new node",
		"[new_masters]\nm2 openshift_node_labels=\"{'region': 'infra'}\"\n":     "hosts:6: no infra host takes pods",
		"[new_nodes]\nw1 ansible_user=\"{{ admin }}\"\n":                        "hosts:6: ansible_user refers to admin, which the inventory does not set",
		"[new_nodes]\nw1 openshift_node_labels={'region':'primary'}\n":          "hosts:6: openshift_node_labels is not a dictionary",
		"[new_nodes]\nw1 openshift_node_labels=\"{'team': 'a; touch /x'}\"\n":   "hosts:6: openshift_node_labels.team is not a valid label",
		"[new_nodes]\nw1 ansible_user='$(touch x)'\n":                           "holds a character that none can have",
		"[new_nodes]\nw1 openshift_node_group_name=node-config-of-my-invention": "which is no node group",
	} {
		w.List(rig.Founders + more)
		w.scaleup(1, says)
		w.wantUnchanged(more)
	}
	w.List("[masters]\nelsewhere\n[new_nodes]\nw1\n")
	w.scaleup(1, "has none of the hosts of")
}

func TestNothingJoinsUnseen(t *testing.T) {
	const more = "[new_nodes]\nw1\n"
	w := begin(t, more, "w1")
	w.Must(0, w.Command("scaleup --dry-run --yes"), "All checks passed")
	w.Must(1, w.Command("scaleup"), "Add 1 host to cluster sandbox?", "pass --yes")
	w.Must(1, w.Command("scaleup -u --method playbook"), "was installed as kubeadm")
	w.wantUnchanged(more)
	w.Must(0, w.Command("scaleup -u"))
	w.wantNodes("m1 n1 w1")
}

func TestOneFailureStopsNoOtherHostAndASecondRunFinishes(t *testing.T) {
	w := begin(t, "[new_nodes]\nw[1:3]\n", "w1", "w2", "w3")
	w.edit("w2", func(s *simhost.State) { s.Fails["kubeadm join"] = "[ERROR Port-10250]: it is in use" })
	w.scaleup(1, "w2: kubeadm join: [ERROR Port-10250]: it is in use", "1 of 3 hosts did not join")
	w.want("the inventory", rig.Founders+"w1\nw3\n[new_nodes]\nw2\n", w.Listed())
	w.want("the secrets", []string(nil), w.Secrets())
	w.edit("w2", func(s *simhost.State) { clear(s.Fails) })
	w.scaleup(0, "reset,join")
	w.wantNodes("m1 n1 w1 w2 w3")
	w.want("the hosts that were reset", "w2", w.touched("kubeadm reset"))
}

func TestFailedJoinThatWasFinishedByHandIsNotUndone(t *testing.T) {
	w := begin(t, "[new_nodes]\nw1\n", "w1")
	w.edit("w1", func(s *simhost.State) { s.Fails["kubeadm join"] = "killed" })
	w.scaleup(1, "kubeadm join: killed")
	w.Check(w.Site.Host("w1").Join(t.Context(), machine.Spec{}, false))
	w.scaleup(0, "w1 is Ready")
	w.want("the hosts that were reset", "", w.touched("kubeadm reset"))
}

func TestJoinThatEndsDuringTheChecksIsNotUndone(t *testing.T) {
	w := begin(t, "[new_nodes]\nw1\n", "w1")
	host := w.Site.Host("w1")
	join := sync.OnceValue(func() error { return host.Join(t.Context(), machine.Spec{}, false) })
	w.Site.Break(simhost.Fault{Hits: func(simhost.Call) bool { return join() != nil }})
	w.scaleup(0, "w1 is Ready")
	w.want("the hosts that were reset", "", w.touched("kubeadm reset"))
}

func TestInventoryThatChangesMeanwhileIsLeftAlone(t *testing.T) {
	const edited = rig.Founders + "[new_nodes]\nw1\n# w2 comes on Monday\n"
	w := begin(t, "[new_nodes]\nw1\n", "w1")
	w.Site.Break(simhost.Fault{Hits: func(simhost.Call) bool { return os.WriteFile(w.Inventory, []byte(edited), 0o600) != nil }})
	w.scaleup(3, "the file changed while this command ran")
	w.want("the inventory", edited, w.Listed())
	w.scaleup(0, "finish", "now in nodes")
	w.want("the joins", 1, w.state("w1").Joins)
}

func TestHostThatWouldGainAVariableStaysUntilThatIsAgreed(t *testing.T) {
	w := begin(t, "[nodes:vars]\nmax_pods=50\n[new_nodes]\nw1\n", "w1")
	w.scaleup(3, "it will stay in new_nodes", "hosts:6: max_pods would begin to apply to w1")
	w.Must(0, w.Command("scaleup --yes --adopt-group-vars"), "now in nodes")
}

func TestSaysWhereNoProxyLacksTheNewHosts(t *testing.T) {
	w := begin(t, "[new_nodes]\nw1\nw2\n", "w1", "w2")
	_, err := w.Plane.Client.CoreV1().Pods(metav1.NamespaceSystem).Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "kube-apiserver-m1", Labels: map[string]string{"component": "kube-apiserver"}},
		Spec: corev1.PodSpec{NodeName: "m1", Containers: []corev1.Container{{Name: "api", Image: "api", Env: []corev1.EnvVar{
			{Name: "https_proxy", Value: "http://proxy.invalid"}, {Name: "no_proxy", Value: w.state("w1").Address},
		}}}},
	}, metav1.CreateOptions{})
	w.Check(err)
	w.scaleup(0, "add "+w.state("w2").Address+" to NO_PROXY in /etc/kubernetes/manifests/kube-apiserver.yaml on m1")
}

func TestAilingEtcdTakesNoNewMember(t *testing.T) {
	const more = "[new_masters]\nm2\n"
	w := begin(t, more, "m2")
	w.Site.AddMember(simhost.Member{Name: "well", Address: "192.0.2.98", Healthy: true})
	w.Site.AddMember(simhost.Member{Name: "dead", Address: "192.0.2.99"})
	w.scaleup(1, "etcd is not healthy on dead")
	w.wantUnchanged(more)
}

const installerFile = "version: v2\ndeployment:\n  ansible_ssh_user: ops\n  ansible_ssh_common_args: -F CONFIG\n  hosts:\n" +
	"  - connect_to: m1\n    roles: [master, node]\n  - connect_to: n1\n    roles: [node]\n"

func (w world) installer(more string) string {
	return w.Write("installer.cfg.yml", strings.Replace(installerFile, "CONFIG", w.Site.SSHConfig(), 1)+more)
}

func TestInstallerFileAddsTheHostsThatHaveNoNode(t *testing.T) {
	w := begin(t, "", "w1", "w2")
	w.Check(w.Site.Host("w2").Join(t.Context(), machine.Spec{}, false))
	file := w.installer("  - connect_to: w1\n    node_labels: \"{'zone': 'west'}\"\n    roles: [node]\n  - connect_to: w2\n    roles: [node]\n")
	w.Must(0, rig.Line("hosts scaleup -u -c", file), "w1 is Ready")
	w.want("w1's zone", "west", w.Node("w1").Labels["zone"])
	w.want("the hosts that were logged in to", "w1", w.touched(""))
	w.Must(0, rig.Line("hosts scaleup -u -c", file), "There are no new hosts")
}
